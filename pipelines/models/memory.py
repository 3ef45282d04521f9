"""What a model remembers of its training: short snippets of each class, and the channels' levels.

The snippets are signal after the recipe's own signal stages. Unlike features, signal can be turned and
scaled whatever the recipe, and a snippet needs only a short lead for the stages that follow.
"""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.stages.base import Layout, Learned, Shapes
from nervelane.pipelines.training.levels import class_means, levels_of

if TYPE_CHECKING:
    from nervelane.pipelines.stages.signal import TrainingSignal
    from nervelane.pipelines.training.training_set import TrainingSet

MEMORY_KEY = "memory"
"""Beside the stages' keys. A model may have no arrays under it."""
_LEAST_SPREAD = 0.05

_USUAL_VALUES = 1 << 20
_MOST_VALUES = 1 << 22
_LEAST_PER_CLASS = 2
_MOST_PER_CLASS = 32
_WINDOWS_LONG = 3
_FULL_SCALE = 32767
_MOST_SCALE = 1e15


@dataclass(frozen=True)
class Snippets:
    """Each array has a row for each snippet."""

    signal: NDArray[np.int16]
    """(snippets, samples, channels), a whole number of hops long."""
    scales: NDArray[np.float32]
    """(snippets, channels): the size of one step of `signal`."""
    labels: NDArray[np.int32]
    windows: NDArray[np.int32]
    """How many of the last hops end a window of that label."""

    @classmethod
    def of(cls, learned: Learned) -> Self:
        """From the arrays under `MEMORY_KEY`."""
        return cls(**{field.name: learned[field.name] for field in dataclasses.fields(cls)})

    @classmethod
    def cut(cls, data: "TrainingSet", signal: "TrainingSignal", samples: int) -> Self:
        """From `signal`, which is the data's after its own stages, and spread evenly over each class."""
        hop, channels = signal.layout.hop, len(signal.layout.channels)
        segments = np.repeat(np.arange(len(signal.hops)), [len(hops) for hops in signal.hops])
        stops = (np.concatenate(signal.hops) + 1) * hop
        reach = -(-signal.layout.window // hop)
        stride = _WINDOWS_LONG * reach
        found = []
        for first, count in zip(
            *np.unique(data.trials, return_index=True, return_counts=True)[1:], strict=True
        ):
            # From the trial's end back, since people react late and its first quarter is the least sure.
            for last in range(count - 1, count // 4 - 1, -stride):
                found.append((first + last, min(last + 1, stride - reach + 1)))
        lasts, windows = np.array(found).T
        most = _per_class(len(data.blueprint.classes), samples * channels)
        kept = evenly(data.labels[lasts], most)
        lasts, cuts = lasts[kept], np.zeros((kept.sum(), samples, channels), np.float32)
        for cut, last in zip(cuts, lasts, strict=True):
            piece = signal.segments[segments[last]][: stops[last]][-samples:]
            cut[samples - len(piece) :], cut[: samples - len(piece)] = piece, piece[0]
        scales = np.clip(np.abs(cuts).max(axis=1) / _FULL_SCALE, 1e-30, _MOST_SCALE)
        steps = np.rint(cuts / scales[:, None]).clip(-_FULL_SCALE, _FULL_SCALE).astype(np.int16)
        return cls(steps, scales, data.labels[lasts].astype(np.int32), windows[kept].astype(np.int32))

    @property
    def arrays(self) -> Learned:
        """The inverse of `of`."""
        return vars(self)

    @property
    def owners(self) -> NDArray[np.int64]:
        """The snippet of each window."""
        return np.repeat(np.arange(len(self.windows)), self.windows)

    def as_signal(self, like: "TrainingSignal") -> "TrainingSignal":
        """All as one segment, which takes one launch. Each snippet's lead hides the joint before it."""
        length = self.signal.shape[1] // like.layout.hop
        hops = np.flatnonzero(np.arange(length) >= length - self.windows[:, None])
        segment = (self.signal * self.scales[:, None]).reshape(-1, self.signal.shape[2])
        labels = self.labels[self.owners].astype(np.int64)
        return dataclasses.replace(like, segments=[segment], hops=[hops], labels=[labels])

    def moved(self, sources: NDArray[np.int64], gains: NDArray[np.float64]) -> Self:
        """With channel `sources[c]` as channel c, times `gains`, (classes, channels)."""
        scales = np.minimum(self.scales[:, sources] * gains[self.labels], _MOST_SCALE).astype(np.float32)
        return dataclasses.replace(self, signal=self.signal[:, :, sources], scales=scales)

    def joined(self, newer: Self, classes: int) -> Self:
        """As many as a model keeps, of which up to half are the newer ones."""
        most = _per_class(classes, self.signal[0].size)
        new = evenly(newer.labels, most // 2)
        old = evenly(self.labels, most - np.bincount(newer.labels[new], minlength=classes))
        return self.of(
            {name: np.concatenate([own[old], newer.arrays[name][new]]) for name, own in self.arrays.items()}
        )


def remember(data: "TrainingSet", signal: "TrainingSignal", learned: Mapping[str, Learned]) -> Learned:
    """The arrays for `MEMORY_KEY`, or none if two snippets of each class would be too large."""
    layout, classes = signal.layout, len(data.blueprint.classes)
    lead = _lead_samples(data.blueprint.recipe, layout, learned)
    samples = (math.ceil(lead / layout.hop) + _WINDOWS_LONG * -(-layout.window // layout.hop)) * layout.hop
    if _LEAST_PER_CLASS * classes * samples * len(layout.channels) > _MOST_VALUES:
        return {}
    levels = levels_of(data.signal)
    means = class_means(levels, data.labels, classes)
    variance = class_means((levels - means[data.labels]) ** 2, data.labels, classes).mean(axis=0)
    spread = np.maximum(np.sqrt(variance), _LEAST_SPREAD)
    return {**Snippets.cut(data, signal, samples).arrays, "levels": means, "spread": spread}


def memory_shapes(layout: Layout, classes: int) -> Shapes:
    """The arrays that `remember` returns."""
    channels = len(layout.channels)
    return {
        "signal": (np.int16, ("snippets", "samples", channels)),
        "scales": (np.float32, ("snippets", channels)),
        "labels": (np.int32, ("snippets",)),
        "windows": (np.int32, ("snippets",)),
        "levels": (np.float64, (classes, channels)),
        "spread": (np.float64, (channels,)),
    }


def check_memory(learned: Learned, layout: Layout) -> None:
    """Raise `ValueError` if arrays of the right shapes still aren't safe to use."""
    snippets = Snippets.of(learned)
    hops, left_over = divmod(snippets.signal.shape[1], layout.hop)
    reach = -(-layout.window // layout.hop)
    if not np.array_equal(np.unique(snippets.labels), np.arange(len(learned["levels"]))):
        raise ValueError("it must have snippets of every class, and of no other")
    if snippets.signal.size > _MOST_VALUES or left_over or hops < _WINDOWS_LONG * reach:
        raise ValueError("its snippets are of the wrong size")
    if snippets.windows.min() < 1 or snippets.windows.max() > hops - reach + 1:
        raise ValueError("a window lies outside its snippet")
    too_large = np.abs(snippets.scales).max() > _MOST_SCALE or np.abs(learned["levels"]).max() > 1e3
    if too_large or learned["spread"].min() < _LEAST_SPREAD:
        raise ValueError("its levels are implausible")


def evenly(labels: NDArray[np.integer], most: int | NDArray[np.int64]) -> NDArray[np.bool_]:
    """Keeps at most `most` of each class, evenly spread. `most` may have a number for each class."""
    kept = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        count = min(len(members), most if isinstance(most, int) else most[label])
        kept[members[(2 * np.arange(count) + 1) * len(members) // (2 * count)]] = True
    return kept


def _per_class(classes: int, snippet_values: int) -> int:
    return min(max(_USUAL_VALUES // (classes * snippet_values), _LEAST_PER_CLASS), _MOST_PER_CLASS)


def _lead_samples(recipe: recipes.Recipe, layout: Layout, learned: Mapping[str, Learned]) -> float:
    """What the branches need to forget the snippet before, and the rest gate to fill its history."""
    lead = max(
        sum(
            3 * stage.memory_samples(learned[key]) + stage.reach_samples(layout) for key, stage in path.signal
        )
        for path in recipes.paths(recipe)
    )
    history = recipe.rest_gate.history_ms * layout.rate_hz / 1000 if recipe.rest_gate else 0
    return max(lead, history + layout.hop - layout.window)
