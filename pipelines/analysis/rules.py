"""Rules from active channels to classes, by Apriori."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.errors import DataError
from nervelane.kernels.ops.apriori import Level, frequent_sets
from nervelane.pipelines.analysis import front_end, reports
from nervelane.pipelines.analysis.activity import measure
from nervelane.pipelines.analysis.findings import Findings
from nervelane.pipelines.analysis.settings import RuleSettings, checked
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording, reading_warnings
from nervelane.pipelines.training.training_set import gather

_MOST_SETS = 1_000_000
_LEAST_LIFT = 1.2
_LEAST_IMPROVEMENT = 0.02
"""A rule must be this much surer than every shorter one inside it, or its further channels say nothing."""


@dataclass(frozen=True, kw_only=True)
class Rules(Findings):
    """What `analyze_rules` returns. Public: the methods of every analysis."""

    rules: list[dict[str, Any]]
    classes: tuple[str, ...]
    thresholds: dict[str, float]
    unit: str
    active_shares: NDArray[np.float64]
    """(classes, channels)"""
    windows: int
    warnings: list[str]
    read_warnings: list[str]

    def describe(self) -> dict[str, Any]:
        return {
            "rules": self.rules,
            "classes": list(self.classes),
            "windows": self.windows,
            "thresholds": self.thresholds,
            "unit": self.unit,
            "warnings": self.warnings,
        }

    def table(self) -> list[dict[str, Any]]:
        return self.rules

    def _columns(self) -> Sequence[str]:
        return ("channels", "class", "support", "confidence", "lift")

    def _report(self) -> bytes:
        return reports.rules(self)


def analyze_rules(
    recordings: Sequence[Recording],
    *,
    recipe: Recipe | str | None = None,
    level: float = 0.4,
    min_support: float = 0.01,
    min_confidence: float = 0.6,
    max_channels: int = 3,
    top: int = 12,
    classes: Sequence[str] | None = None,
    settle_s: float = 0.0,
    backend: str = "auto",
    progress: Progress | None = None,
) -> Rules:
    """Find rules, the one with the most lift first. docs/analysis.md describes the settings."""
    checked(RuleSettings, locals())
    progress = progress or silent
    progress(0.0, "reading")
    wanted = front_end.amplitudes(front_end.chosen(recipe, recordings))
    data = gather(wanted, recordings, classes=classes, settle_s=settle_s, backend=backend)
    hardware, names, windows = data.signal.backend, data.blueprint.classes, len(data.labels)
    min_rows = max(math.ceil(round(min_support * windows, 9)), 1)

    def mined(rows: NDArray[np.bool_]) -> list[Level]:
        try:
            return frequent_sets(hardware, rows, min_rows, max_items=max_channels, most_sets=_MOST_SETS)
        except DataError as error:
            raise DataError(
                f"{error} Raise --min-support from {min_support:g}, "
                f"or lower --max-channels from {max_channels}."
            ) from None

    rules, shares = [], []
    with hardware.batch():
        activity = measure(data)
        thresholds = activity.thresholds(level)
        active = activity.amplitudes > thresholds
        overall = mined(active)
        for number, name in enumerate(names):
            progress(0.2 + 0.8 * number / len(names), name)
            own = active[data.labels == number]
            prior = len(own) / windows
            shares.append(own.mean(axis=0))
            found = sorted(_telling(mined(own), overall, max(min_confidence, _LEAST_LIFT * prior), top))[:top]
            rules += [
                {
                    "channels": [activity.names[column] for column in columns],
                    "class": name,
                    "support": -minus_rows / windows,
                    "confidence": -minus_confidence,
                    "lift": -minus_confidence / prior,
                }
                for minus_confidence, minus_rows, columns in found
            ]
    nothing = "No rule is common and sure enough. Lower --min-confidence, --min-support or --level."
    return Rules(
        rules=sorted(rules, key=lambda rule: (-rule["lift"], -rule["support"])),
        classes=names,
        thresholds=dict(zip(activity.names, thresholds.tolist(), strict=True)),
        unit=data.blueprint.input.unit,
        active_shares=np.array(shares),
        windows=windows,
        warnings=[] if rules else [nothing],
        read_warnings=reading_warnings(recordings),
    )


def _telling(
    in_class: list[Level], overall: list[Level], min_confidence: float, most: int
) -> Iterator[tuple[float, int, list[int]]]:
    """Each size's surest rules: confidence and support, negated to sort best first, and the columns."""
    shorter, surest = np.zeros((1, 0), np.int32), np.zeros(1)
    for (sets, supports), everywhere in zip(in_class, overall, strict=False):
        confidence = supports / everywhere.supports[_places(everywhere.sets, sets)]
        parts = (np.delete(sets, column, axis=1) for column in range(sets.shape[1]))
        rival = np.max([surest[_places(shorter, part)] for part in parts], axis=0)
        kept = np.flatnonzero((confidence >= min_confidence) & (confidence >= rival + _LEAST_IMPROVEMENT))
        for index in kept[np.lexsort((-supports[kept], -confidence[kept]))[:most]]:
            yield -float(confidence[index]), -int(supports[index]), sets[index].tolist()
        shorter, surest = sets, np.maximum(confidence, rival)


def _places(ordered: NDArray[np.int32], sets: NDArray[np.int32]) -> NDArray[np.intp]:
    """Where each set stands among sets in lexicographic order."""
    if not sets.shape[1]:
        return np.zeros(len(sets), np.intp)
    haystack, needles = (
        np.ascontiguousarray(rows, ">i4").view(f"S{4 * sets.shape[1]}")[:, 0] for rows in (ordered, sets)
    )
    return np.searchsorted(haystack, needles)
