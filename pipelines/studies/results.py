"""A study's scores as tables with confidence intervals, and as a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nervelane.pipelines.analysis.findings import Findings
from nervelane.pipelines.studies.plan import Plan

_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Study(Findings):
    """What `run_study` returns. Public: `people`, `folds`, and the methods of every analysis."""

    plan: Plan
    scores: dict[tuple[int, str], list[dict[str, Any]]]
    computed: dict[str, int]
    """How many tasks this run did. It found the others' results in the cache."""

    def describe(self) -> dict[str, Any]:
        alone = "With one person, the intervals are over folds, which share data. They are too narrow."
        return {
            "table": self.table(),
            "people": self.people(),
            "computed": self.computed,
            "warnings": [alone] if len(self.plan.people) == 1 else [],
        }

    def table(self) -> list[dict[str, Any]]:
        """A row for each candidate, the most accurate first."""
        numbers, people = range(len(self.plan.candidates)), list(self.plan.people)
        pooled = np.array([[_pooled(self.scores[number, person]) for person in people] for number in numbers])
        accuracy, trial_accuracy = pooled.mean(axis=1).T
        units = (
            pooled[:, :, 0] if len(people) > 1 else [self._by_fold(number, people[0]) for number in numbers]
        )
        ranked = np.argsort(-accuracy, kind="stable").tolist()
        rows: list[dict[str, Any]] = []
        for number in ranked:
            behind = float(accuracy[ranked[0]] - accuracy[number])
            # The same people gave both scores, so their differences say more than the two intervals do.
            is_paired = len(units[number]) == len(units[ranked[0]])
            spread = _half_width(np.subtract(units[ranked[0]], units[number])) if is_paired else 1.0
            rows.append(
                {
                    **self._naming(number),
                    **_with_interval(float(accuracy[number]), units[number]),
                    "trial_accuracy": float(trial_accuracy[number]),
                    "behind_best": behind,
                    "behind_low": max(behind - spread, -1.0),
                    "behind_high": min(behind + spread, 1.0),
                }
            )
        return rows

    def people(self) -> list[dict[str, Any]]:
        """A row for each candidate and person, with an interval over the folds."""
        rows = []
        for number, person in self._cells():
            accuracy, trial_accuracy = _pooled(self.scores[number, person])
            interval = _with_interval(accuracy, self._by_fold(number, person))
            rows.append(
                {**self._naming(number), "person": person, **interval, "trial_accuracy": trial_accuracy}
            )
        return rows

    def folds(self) -> list[dict[str, Any]]:
        """A row for each candidate, person and fold."""
        shown = ("held_out", "balanced_accuracy", "trial_accuracy", "trials")
        return [
            {
                **self._naming(number),
                "person": person,
                **{name: fold[name] for name in shown},
                "windows": sum(fold["windows"]),
            }
            for number, person in self._cells()
            for fold in self.scores[number, person]
        ]

    def _cells(self) -> list[tuple[int, str]]:
        return [
            (number, person) for number in range(len(self.plan.candidates)) for person in self.plan.people
        ]

    def _naming(self, number: int) -> dict[str, str]:
        candidate = self.plan.candidates[number]
        return {"recipe": candidate.name, "settings": candidate.settings_text}

    def _by_fold(self, number: int, person: str) -> list[float]:
        return [fold["balanced_accuracy"] for fold in self.scores[number, person]]

    def _columns(self) -> Sequence[str]:
        return list(self.table()[0])

    def _report(self) -> bytes:
        from nervelane.pipelines.studies.report import render

        return render(self)


def _pooled(folds: Sequence[dict[str, Any]]) -> tuple[float, float]:
    """The balanced accuracy and the trial accuracy of all folds together, as `cross-validate` gives them."""
    right, windows = (np.sum([fold[name] for fold in folds], axis=0) for name in ("right", "windows"))
    trial_accuracy = np.average(
        [fold["trial_accuracy"] for fold in folds], weights=[f["trials"] for f in folds]
    )
    return float(np.mean(right[windows > 0] / windows[windows > 0])), float(trial_accuracy)


def _with_interval(accuracy: float, units: ArrayLike) -> dict[str, float]:
    spread = _half_width(units)
    return {
        "balanced_accuracy": accuracy,
        "low": max(accuracy - spread, 0.0),
        "high": min(accuracy + spread, 1.0),
    }


def _half_width(values: ArrayLike) -> float:
    """Of Student's interval for the mean."""
    from scipy.stats import sem, t

    return float(t.ppf((1 + _CONFIDENCE) / 2, np.size(values) - 1) * sem(values))
