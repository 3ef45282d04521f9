"""A study's scores as tables with confidence intervals, and as a report."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nervelane.pipelines.analysis.findings import Findings
from nervelane.pipelines.common.atomic import save
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.evaluation.scores import balanced_accuracy
from nervelane.pipelines.reports.tables import as_csv
from nervelane.pipelines.studies.plan import Plan
from nervelane.pipelines.studies.report import render
from nervelane.pipelines.studies.tasks import mean_figures

_CONFIDENCE = 0.95


class Measure(NamedTuple):
    """What ranks the candidates. It is 1 at best."""

    key: str
    title: str
    form: str
    least: float


_ACCURACY = Measure("balanced_accuracy", "Balanced accuracy", ".1%", 0.0)
_R2 = Measure("r2", "R²", ".3f", -np.inf)


@dataclass(frozen=True)
class Study(Findings):
    """What `run_study` returns. Public: `people`, `folds`, and the methods of every analysis."""

    plan: Plan
    scores: dict[tuple[int, str], list[dict[str, Any]]]
    computed: dict[str, int]
    """How many tasks this run did. It found the others' results in the cache."""
    read_warnings: Sequence[str] = ()
    commands: dict[tuple[int, str], dict[str, float | None]] = field(default_factory=dict)

    def describe(self) -> dict[str, Any]:
        alone = "With one person, the intervals are over folds, which share data. They are too narrow."
        return {
            "table": self.table(),
            "people": self.people(),
            "computed": self.computed,
            "warnings": [alone] * (len(self.plan.people) == 1) + self._unadapted(),
        }

    @property
    def measure(self) -> Measure:
        return _R2 if self.plan.candidates[0].recipe.regressors else _ACCURACY

    def table(self) -> list[dict[str, Any]]:
        """A row for each candidate, the best first."""
        numbers, people, key = range(len(self.plan.candidates)), list(self.plan.people), self.measure.key
        pooled = [[_pooled(self.scores[number, person]) for person in people] for number in numbers]
        means = [{name: float(np.mean([one[name] for one in own])) for name in own[0]} for own in pooled]
        units = [
            [one[key] for one in (pooled[number] if len(people) > 1 else self.scores[number, people[0]])]
            for number in numbers
        ]
        ranked = sorted(numbers, key=lambda number: -means[number][key])
        best, span = ranked[0], 1 - self.measure.least
        rows: list[dict[str, Any]] = []
        for number in ranked:
            behind = means[best][key] - means[number][key]
            # The same people gave both scores, so their differences say more than the two intervals do.
            is_paired = len(units[number]) == len(units[best])
            spread = _half_width(np.subtract(units[best], units[number])) if is_paired else max(behind, 1.0)
            rows.append(
                {
                    **self._naming(number),
                    **self._with_interval(means[number], units[number]),
                    "behind_best": behind,
                    "behind_low": max(behind - spread, -span),
                    "behind_high": min(behind + spread, span),
                    **self._commands(number, people),
                }
            )
        return rows

    def people(self) -> list[dict[str, Any]]:
        """A row for each candidate and person, with an interval over the folds."""
        rows = []
        for number, person in self._cells():
            folds = self.scores[number, person]
            scores = self._with_interval(_pooled(folds), [fold[self.measure.key] for fold in folds])
            commands = self._commands(number, [person])
            rows.append({**self._naming(number), "person": person, **scores, **commands})
        return rows

    def folds(self) -> list[dict[str, Any]]:
        """A row for each candidate, person and fold."""
        return [
            {**self._naming(number), "person": person, **{n: v for n, v in fold.items() if n != "confusion"}}
            for number, person in self._cells()
            for fold in self.scores[number, person]
        ]

    def save_all(self, folder: Path) -> None:
        """Write the three tables and the report."""
        self.save_table(folder / "table.csv")
        for name, rows in (("people.csv", self.people()), ("folds.csv", self.folds())):
            save(as_csv(list(rows[0]), rows), folder / name)
        self.save_report(folder / "report.html")

    def _commands(self, number: int, people: Sequence[str]) -> dict[str, float | None]:
        """The mean of each figure, over those people who have it."""
        each = [self.commands.get((number, person), {}) for person in people]
        return mean_figures(each) if self.commands else {}

    def _unadapted(self) -> list[str]:
        declined = {row["person"] for row in self.folds() if row.get("not_adapted_because")}
        words = f"Some models of {listed(sorted(declined))} are scored unadapted. folds.csv says why."
        return [words] * bool(declined)

    def _cells(self) -> list[tuple[int, str]]:
        return list(itertools.product(range(len(self.plan.candidates)), self.plan.people))

    def _naming(self, number: int) -> dict[str, str]:
        candidate = self.plan.candidates[number]
        return {"recipe": candidate.name, "settings": candidate.settings_text}

    def _with_interval(self, scores: dict[str, float], units: ArrayLike) -> dict[str, float | None]:
        if np.size(units) < 2:  # As for a person who was left out, and has one file.
            return {self.measure.key: scores[self.measure.key], "low": None, "high": None, **scores}
        value, spread = scores[self.measure.key], _half_width(units)
        low, high = max(value - spread, self.measure.least), min(value + spread, 1.0)
        return {self.measure.key: value, "low": low, "high": high, **scores}

    def _report(self) -> bytes:
        return render(self)


def _pooled(folds: Sequence[dict[str, Any]]) -> dict[str, float]:
    """The figures of all folds together, as `cross-validate` gives them."""

    def mean(name: str, weight: str) -> float:
        return float(np.average([fold[name] for fold in folds], weights=[fold[weight] for fold in folds]))

    if "r2" in folds[0]:
        return {"r2": mean("r2", "windows")}
    accuracy = balanced_accuracy(np.sum([fold["confusion"] for fold in folds], axis=0))
    return {"balanced_accuracy": accuracy, "trial_accuracy": mean("trial_accuracy", "trials")}


def _half_width(values: ArrayLike) -> float:
    """Of Student's interval for the mean."""
    from scipy.stats import sem, t

    return float(t.ppf((1 + _CONFIDENCE) / 2, np.size(values) - 1) * sem(values))
