"""Groups of channels that are active together, and when: BiBit on windows × thresholded channels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import DataError
from nervelane.kernels.ops import bibit
from nervelane.pipelines.analysis import reports
from nervelane.pipelines.analysis.activity import label_shares, labels_of, measure_whole
from nervelane.pipelines.analysis.findings import Findings
from nervelane.pipelines.analysis.settings import SynergySettings, checked
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording

_MOST_BICLUSTERS = 1_000_000
_LEAST_GAIN = 0.02
"""The share of all activity that a synergy must explain beyond those before it."""
_CELLS_AT_ONCE = 1 << 23


@dataclass(frozen=True, kw_only=True)
class Synergies(Findings):
    """What `analyze_synergies` returns. Public: the methods of every analysis."""

    recording: Recording
    thresholds: dict[str, float]
    synergies: list[dict[str, Any]]
    biclusters: int
    windows: int
    warnings: list[str]

    def describe(self) -> dict[str, Any]:
        return {
            "synergies": self.synergies,
            "biclusters": self.biclusters,
            "windows": self.windows,
            "thresholds": self.thresholds,
            "unit": self.recording.unit,
            "warnings": self.warnings,
        }

    def table(self) -> list[dict[str, Any]]:
        return [{column: synergy[column] for column in self._columns()} for synergy in self.synergies]

    def _columns(self) -> Sequence[str]:
        return ("name", "support", "explains", "channels")

    def _report(self) -> bytes:
        return reports.synergies(self)


def analyze_synergies(
    recording: Recording,
    *,
    recipe: Recipe | str | None = None,
    level: float = 0.4,
    min_channels: int = 2,
    min_support: float = 0.02,
    top: int = 12,
    max_windows: int = 2000,
    memory_mb: int = 512,
    backend: str = "auto",
    progress: Progress | None = None,
) -> Synergies:
    """Find synergies, without looking at any labels. docs/analysis.md describes the settings."""
    checked(SynergySettings, locals())
    tell, hardware = progress or silent, get_backend(backend)
    tell(0.0, "reading")
    with hardware.batch():
        activity, grid = measure_whole(recording, recipe, backend)
        thresholds = activity.thresholds(level)
        active = activity.amplitudes > thresholds
        searched = active[np.linspace(0, len(active) - 1, min(max_windows, len(active))).round().astype(int)]
        try:
            found = bibit.biclusters(
                hardware,
                searched,
                min_rows=max(math.ceil(round(min_support * len(searched), 9)), 2),
                min_columns=min_channels,
                most=_MOST_BICLUSTERS,
                memory_bytes=memory_mb << 20,
                progress=lambda share: tell(0.1 + 0.8 * share, "searching"),
            )
        except DataError as error:
            raise DataError(
                f"{error} Raise --min-support from {min_support:g}, or --min-channels from {min_channels}."
            ) from None

    tell(0.9, "choosing")
    labels, synergies = labels_of(recording, grid), []
    for number, (columns, explains) in enumerate(_covering(found, searched, top), 1):
        when = np.asarray(active[:, columns].all(axis=1))
        spans = [(start, stop) for start, stop, is_on in grid.runs(when.astype(np.int64)) if is_on]
        synergies.append(
            {
                "name": f"synergy{number}",
                "channels": [activity.names[column] for column in np.flatnonzero(columns)],
                "support": float(when.mean()),
                "explains": explains,
                "spans": (np.array(spans) / recording.rate_hz).tolist(),
                "labels": label_shares(when, labels, recording.classes),
            }
        )
    nothing = "No channels are active together often enough. Lower --min-support, --min-channels or --level."
    return Synergies(
        recording=recording,
        thresholds=dict(zip(activity.names, thresholds.tolist(), strict=True)),
        synergies=synergies,
        biclusters=len(found.rows),
        windows=len(searched),
        warnings=[] if synergies else [nothing],
    )


def _covering(
    found: bibit.Biclusters, active: NDArray[np.bool_], most: int
) -> list[tuple[NDArray[np.bool_], float]]:
    """Most biclusters differ by a channel or two. Each next one is that which covers the most new cells.

    A gain can only fall as more is covered, so only those whose last gain could still win are counted again.
    """
    inactive, uncovered = (~active).astype(np.float32), active.astype(np.float32)
    gains, total = (found.rows * found.columns.sum(axis=1)).astype(np.float64), int(active.sum())
    batch = max(_CELLS_AT_ONCE // max(active.shape), 1)
    chosen: list[tuple[NDArray[np.bool_], float]] = []
    while len(gains) and len(chosen) < most:
        stale = np.argsort(-gains, kind="stable")
        best, best_gain = -1, 0.0
        for start in range(0, len(stale), batch):
            some = stale[start : start + batch]
            if gains[some[0]] <= best_gain or (chosen and gains[some[0]] < _LEAST_GAIN * total):
                break
            columns = found.columns[some].astype(np.float32)
            holds = (columns @ inactive.T == 0).astype(np.float32)
            gains[some] = (holds @ uncovered * columns).sum(axis=1, dtype=np.float64)
            if gains[some].max() > best_gain:
                best, best_gain = int(some[gains[some].argmax()]), float(gains[some].max())
        if chosen and best_gain < _LEAST_GAIN * total:
            break
        chosen.append((found.columns[best], best_gain / total))
        uncovered[np.ix_(active[:, found.columns[best]].all(axis=1), found.columns[best])] = 0
    return chosen
