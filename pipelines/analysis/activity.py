"""How strong each channel is in each window, and whether that counts as active."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops import hudgins
from nervelane.pipelines.analysis import front_end
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording, Trial, changes
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.training.blueprint import make_blueprint
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import TrainingSet, gather_for

_QUIET_PERCENTILE, _PEAK_PERCENTILE = 10, 98
_LEAST_RISE = 2.0
"""Noise alone doesn't double a window's amplitude, so a channel that hears nothing is never active."""
_LEAST_WINDOWS = 4


@dataclass(frozen=True)
class Activity:
    """A column is a channel, or a channel in one band where the recipe has several."""

    names: list[str]
    amplitudes: NDArray[np.float32]
    """(windows, columns): the mean absolute value after the recipe's signal stages."""

    def thresholds(self, level: float) -> NDArray[np.float64]:
        """The amplitude above which each column is active."""
        quiet, peak = np.percentile(self.amplitudes, [_QUIET_PERCENTILE, _PEAK_PERCENTILE], axis=0)
        return np.asarray(np.maximum(quiet + level * (peak - quiet), _LEAST_RISE * quiet))


@dataclass(frozen=True)
class WindowGrid:
    """Where the windows of one recording lie."""

    layout: Layout
    edges: NDArray[np.int64]
    """(windows, 2): the samples that each stands for, around its middle. They cover their segment."""
    segments: NDArray[np.int64]
    """(windows,)"""

    def runs(self, values: NDArray[np.int64]) -> list[tuple[int, int, int]]:
        """The first sample, the stop and the value of each run of windows with one value in one segment."""
        cuts = sorted({0, *changes(values), *changes(self.segments), len(values)})
        return [(int(self.edges[a, 0]), int(self.edges[b - 1, 1]), int(values[a])) for a, b in pairwise(cuts)]


def measure(data: TrainingSet) -> Activity:
    """Of a training set for a recipe from `front_end.amplitudes`."""
    layout = data.signal.layout
    names = np.array(recipes.feature_names(data.blueprint.recipe, layout), object)
    columns = np.arange(len(names)).reshape(-1, len(hudgins.NAMES), len(layout.channels))[:, 0].ravel()
    plain = ["".join(name.rsplit(" log MAV", 1)) for name in names[columns]]
    return Activity(plain, np.exp(Fitter(data).features()[:, columns]))


def measure_whole(
    recording: Recording, recipe: Recipe | str | None, backend: str
) -> tuple[Activity, WindowGrid]:
    """Of every window, whatever its label."""
    wanted = front_end.amplitudes(front_end.chosen(recipe, [recording]))
    trials = tuple(Trial(start, stop, "any", 0) for start, stop in recording.segments)
    whole = dataclasses.replace(recording, trials=trials)
    # A blueprint needs two classes, and the second gets no windows.
    two_classes = dataclasses.replace(recording, trials=(trials[0], trials[0]._replace(label="none")))
    blueprint = make_blueprint(wanted, [two_classes], None, None)
    data = gather_for(blueprint, "The analysis", [whole], 0.0, 0, backend)
    if len(data.labels) < _LEAST_WINDOWS:
        raise TrainingError(
            f"{recording.name} holds fewer than {_LEAST_WINDOWS} windows of {wanted.window_ms:g} ms. "
            "Give a longer recording, or a recipe with a shorter window."
        )
    layout, segments = data.signal.layout, data.trials
    starts, stops = np.array([(trial.start, trial.stop) for _, trial in data.origins])[segments].T
    firsts = data.samples + 1 - (layout.window + layout.hop) // 2
    is_first = np.diff(segments, prepend=-1) != 0
    edges = np.column_stack(
        [np.where(is_first, starts, firsts), np.where(np.roll(is_first, -1), stops, firsts + layout.hop)]
    )
    return measure(data), WindowGrid(layout, edges, segments)


def labels_of(recording: Recording, grid: WindowGrid) -> NDArray[np.int64]:
    """Each window's place in `recording.classes`, going by its middle, or -1."""
    middles, labels = grid.edges.mean(axis=1), np.full(len(grid.edges), -1)
    numbers = {label: number for number, label in enumerate(recording.classes)}
    for trial in recording.trials:
        first, last = np.searchsorted(middles, [trial.start, trial.stop])
        labels[first:last] = numbers[trial.label]
    return labels


def label_shares(
    among: NDArray[np.bool_], labels: NDArray[np.int64], classes: Sequence[str]
) -> dict[str, float]:
    """The share of these windows that has each label."""
    counts = np.bincount(labels[among] + 1, minlength=len(classes) + 1)
    return dict(zip(classes, (counts[1:] / max(int(counts.sum()), 1)).tolist(), strict=True))
