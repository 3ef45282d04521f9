"""What a model remembers of its training: short snippets of each class, and the channels' levels.

The snippets are signal after the recipe's own signal stages. Unlike features, signal can be turned and
scaled whatever the recipe, and a snippet needs only a short lead for the stages that follow.
"""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.arrays import Learned, Shapes, check_shapes
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

MEMORY_KEY = "memory"
"""Beside the stages' keys. A model may have no arrays under it."""
EXAMPLES_KEY = "examples"
"""What a model of brief gestures has in their place: `features`, and their `labels`. A regression has
`features`, and their `shares` of each control's range."""
USE_KEY = "use"
"""Snippets from a pipeline's running signal, whose labels are model-made, and a count of `updates`. The
signatures of `strangers` are those of other movements, each with the classes that it is `barred` from."""
LEAST_SPREAD = 0.05

_USUAL_VALUES = 1 << 20
MOST_VALUES = 1 << 22
LEAST_PER_CLASS = 2
_MOST_PER_CLASS = 32
WINDOWS_LONG = 3
MOST_SCALE = 1e15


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

    @property
    def arrays(self) -> Learned:
        """The inverse of `of`."""
        return vars(self)

    @property
    def owners(self) -> NDArray[np.int64]:
        """The snippet of each window."""
        return np.repeat(np.arange(len(self.windows)), self.windows)

    def as_signal(self, like: TrainingSignal) -> TrainingSignal:
        """All as one segment, which takes one launch. Each snippet's lead hides the joint before it."""
        length = self.signal.shape[1] // like.layout.hop
        hops = np.flatnonzero(np.arange(length) >= length - self.windows[:, None])
        segment = (self.signal * self.scales[:, None]).reshape(-1, self.signal.shape[2])
        labels = self.labels[self.owners].astype(np.int64)
        return dataclasses.replace(like, segments=[segment], hops=[hops], labels=[labels])

    def moved(self, sources: NDArray[np.int64], gains: NDArray[np.float64]) -> Self:
        """With channel `sources[c]` as channel c, times `gains`, (classes, channels)."""
        scales = np.minimum(self.scales[:, sources] * gains[self.labels], MOST_SCALE).astype(np.float32)
        return dataclasses.replace(self, signal=self.signal[:, :, sources], scales=scales)

    def picked(self, among: NDArray[np.bool_]) -> Self:
        """Only these."""
        return self.of({name: own[among] for name, own in self.arrays.items()})

    def followed_by(self, others: Self) -> Self:
        """All of both."""
        return self.of(
            {name: np.concatenate([own, others.arrays[name]]) for name, own in self.arrays.items()}
        )

    def joined(self, newer: Self, classes: int) -> Self:
        """As many as a model keeps, of which up to half are the newer ones."""
        most = per_class(classes, self.signal[0].size)
        new = evenly(newer.labels, most // 2)
        old = evenly(self.labels, most - np.bincount(newer.labels[new], minlength=classes))
        return self.picked(old).followed_by(newer.picked(new))


def memory_shapes(layout: Layout, classes: int) -> Shapes:
    """The arrays under `MEMORY_KEY`."""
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
    if snippets.signal.size > MOST_VALUES or left_over or hops < WINDOWS_LONG * reach:
        raise ValueError("its snippets are of the wrong size")
    if snippets.windows.min() < 1 or snippets.windows.max() > hops - reach + 1:
        raise ValueError("a window lies outside its snippet")
    too_large = np.abs(snippets.scales).max() > MOST_SCALE or np.abs(learned["levels"]).max() > 1e3
    if too_large or learned["spread"].min() < LEAST_SPREAD:
        raise ValueError("its levels are implausible")


def check_use(learned: Learned, memory: Learned, gate: Learned, layout: Layout) -> None:
    """The same of the arrays under `USE_KEY`, and their shapes. They are as long as those of `memory`."""
    if not (memory and gate):
        raise ValueError("it needs the snippets of a calibration, and a rest gate")
    shapes = {
        name: shape for name, shape in memory_shapes(layout, 0).items() if name in Snippets.__annotations__
    }
    classes, width = gate["means"].shape
    check_shapes(
        learned,
        {
            **shapes,
            "told": (np.bool_, ("snippets",)),
            "updates": (np.int64, (1,)),
            "strangers": (np.float32, ("strangers", width)),
            "barred": (np.bool_, ("strangers", classes)),
        },
    )
    own, trusted = Snippets.of(learned), Snippets.of(memory)
    most_windows = trusted.signal.shape[1] // layout.hop + layout.window // -layout.hop + 1
    if own.signal.shape[1] != trusted.signal.shape[1] or own.signal.size > MOST_VALUES:
        raise ValueError("its snippets are of the wrong size")
    is_sound = np.isin(own.labels, trusted.labels) & (own.windows >= 1) & (own.windows <= most_windows)
    if not is_sound.all() or np.abs(own.scales).max(initial=0) > MOST_SCALE:
        raise ValueError("a snippet's class, windows or size is implausible")


def check_examples(learned: Learned, width: int, classes: int, controls: int) -> None:
    """The same of the arrays under `EXAMPLES_KEY`, and their shapes."""
    if not classes:
        rows: Shapes = {"features": (np.float32, ("rows", width)), "shares": (np.float32, ("rows", controls))}
        check_shapes(learned, rows)
        return
    check_shapes(learned, {"features": (np.float32, ("rows", width)), "labels": (np.int32, ("rows",))})
    if not np.array_equal(np.unique(learned["labels"]), np.arange(classes)):
        raise ValueError("it must have rows of every class, and of no other")


def evenly(labels: NDArray[np.integer], most: int | NDArray[np.int64]) -> NDArray[np.bool_]:
    """Keeps at most `most` of each class, evenly spread. `most` may have a number for each class."""
    kept = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        count = min(len(members), most if isinstance(most, int) else most[label])
        kept[members[(2 * np.arange(count) + 1) * len(members) // (2 * count)]] = True
    return kept


def per_class(classes: int, snippet_values: int) -> int:
    """How many snippets of each class a model keeps."""
    return min(max(_USUAL_VALUES // (classes * snippet_values), LEAST_PER_CLASS), _MOST_PER_CLASS)
