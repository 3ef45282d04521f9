"""States of activity in a recording without labels, by k-means on the channels' amplitudes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend, get_backend
from nervelane.kernels.ops import kmeans
from nervelane.pipelines.analysis import reports
from nervelane.pipelines.analysis.activity import WindowGrid, label_shares, labels_of, measure_whole
from nervelane.pipelines.analysis.findings import Findings
from nervelane.pipelines.analysis.settings import StateSettings, checked
from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording, Trial, number_repetitions

_MOST_GUESSED = 12
_STARTS = 8
_SILHOUETTE_WINDOWS = 2000
_STRONGEST = 3


@dataclass(frozen=True, kw_only=True)
class States(Findings):
    """What `analyze_states` returns. Public: `save_events`, and the methods of every analysis."""

    recording: Recording
    columns: list[str]
    states: list[dict[str, Any]]
    events: Sequence[Trial]
    silhouettes: dict[int, float]
    warnings: list[str]

    def describe(self) -> dict[str, Any]:
        rate_hz = self.recording.rate_hz
        return {
            "states": self.states,
            "events": [
                {"onset": start / rate_hz, "duration": (stop - start) / rate_hz, "trial_type": label}
                for start, stop, label, _ in self.events
            ],
            "unit": self.recording.unit,
            "silhouettes": [
                {"states": count, "silhouette": value} for count, value in self.silhouettes.items()
            ],
            "warnings": self.warnings,
        }

    def table(self) -> list[dict[str, Any]]:
        columns = ("name", "share", "events", "strongest")
        return [{column: state[column] for column in columns} for state in self.states]

    def save_events(self, path: FilePath) -> None:
        """Write the table that `--events` reads. It has tabs, or commas if the name ends in .csv."""
        events = self.describe()["events"]
        rows = [("onset", "duration", "trial_type")]
        rows += [(f"{e['onset']:.6f}", f"{e['duration']:.6f}", e["trial_type"]) for e in events]
        separator = "," if Path(path).suffix.lower() == ".csv" else "\t"
        save("".join(separator.join(row) + "\n" for row in rows).encode(), path)

    def _report(self) -> bytes:
        return reports.states(self)


def analyze_states(
    recording: Recording,
    *,
    states: int | None = None,
    recipe: Recipe | str | None = None,
    min_duration_s: float = 0.5,
    seed: int = 0,
    backend: str = "auto",
    progress: Progress | None = None,
) -> States:
    """Find states, without looking at any labels. docs/analysis.md describes the settings."""
    checked(StateSettings, locals())
    progress, hardware = progress or silent, get_backend(backend)
    progress(0.0, "reading")
    with hardware.batch():
        activity, grid = measure_whole(recording, recipe, backend)
        # Raw amplitudes would split strong gestures by effort, and logarithms would split rest by its noise.
        rows = np.cbrt(activity.amplitudes)
        if len(rows) <= (states or 2) or not np.ptp(rows, axis=0).any():
            raise TrainingError(
                f"{recording.name} is flat, or too short for {states or 2} states. See --states."
            )
        found, silhouettes = _cluster(hardware, rows, states, seed, progress)

    layout = grid.layout
    spans = _lasting(grid, found, max(min_duration_s * layout.rate_hz, layout.window + 3 * layout.hop))
    means = {state: activity.amplitudes[found == state].mean(axis=0) for state in {span[2] for span in spans}}
    ranked = sorted(means, key=lambda state: (-np.count_nonzero(found == state), float(means[state].sum())))
    if len(ranked) < 2:
        raise TrainingError(
            f"Fewer than two states in {recording.name} last for {min_duration_s:g} s. "
            "Lower --min-duration, or ask for another number with --states."
        )
    # None is called rest, which would make it a safe label. In real EMG the weakest state may be a gesture.
    names = {state: f"state{number}" for number, state in enumerate(ranked, 1)}
    labels, typical = labels_of(recording, grid), activity.amplitudes.mean(axis=0)
    facts = [
        {
            "name": name,
            "share": float(np.mean(found == state)),
            "events": sum(span[2] == state for span in spans),
            "strongest": [activity.names[n] for n in np.argsort(typical - means[state])[:_STRONGEST]],
            "amplitudes": dict(zip(activity.names, means[state].tolist(), strict=True)),
            "labels": label_shares(found == state, labels, recording.classes),
        }
        for state, name in names.items()
    ]
    brief = max(silhouettes, key=silhouettes.__getitem__) - len(names)
    return States(
        recording=recording,
        columns=activity.names,
        states=facts,
        events=number_repetitions([(start, stop, names[state]) for start, stop, state in spans]),
        silhouettes=silhouettes,
        warnings=[f"{brief} of the states never last long enough for an event."] if brief else [],
    )


def _cluster(
    backend: Backend, rows: NDArray[np.float32], count: int | None, seed: int, progress: Progress
) -> tuple[NDArray[np.int64], dict[int, float]]:
    """Each row's state, and the mean silhouette of each count of states that was tried."""
    from sklearn.metrics import pairwise_distances, silhouette_score

    counts = [count] if count else range(2, min(_MOST_GUESSED, len(rows) - 1) + 1)
    sample = np.random.default_rng(seed).permutation(len(rows))[:_SILHOUETTE_WINDOWS]
    distances = pairwise_distances(rows[sample].astype(np.float64))
    found, silhouettes = {}, {}
    for done, clusters in enumerate(counts):
        progress(0.1 + 0.9 * done / len(counts), f"{clusters} states")
        starts = kmeans.starts(rows, clusters, _STARTS, seed)
        labels = found[clusters] = kmeans.cluster(backend, rows, starts).labels
        is_split = len(set(labels[sample])) > 1
        silhouettes[clusters] = (
            float(silhouette_score(distances, labels[sample], metric="precomputed")) if is_split else 0.0
        )
    return found[max(silhouettes, key=silhouettes.__getitem__)].astype(np.int64), silhouettes


def _lasting(grid: WindowGrid, found: NDArray[np.int64], least_samples: float) -> list[tuple[int, int, int]]:
    """The runs that are long enough. A brief gap between two of one state is closed."""
    spans: list[tuple[int, int, int]] = []
    breaks = grid.edges[np.diff(grid.segments, prepend=-1) != 0, 0]
    for start, stop, state in grid.runs(found):
        if stop - start < least_samples:
            continue
        if spans and spans[-1][2] == state and start - spans[-1][1] < least_samples:
            earlier, own = np.searchsorted(breaks, [spans[-1][0], start], side="right")
            if earlier == own:
                start = spans.pop()[0]
        spans.append((start, stop, state))
    return spans
