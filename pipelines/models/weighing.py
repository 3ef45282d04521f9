"""How much a window's probabilities say for each choice, in nats of evidence."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nervelane.pipelines.common.arrays import Learned, check_shapes
from nervelane.pipelines.stages.layout import Layout

WEIGHING_KEY = "weighing"
"""Beside the stages' keys: `means`, `deviations` and `separations`, each (classes, classes + 1), or none.

Entry [c, j] is of the margin of class c over class j. While j holds, it has that mean and that deviation, and
while c holds, it is so many deviations higher. The last column is against no class at all.
"""
MOST_NATS = 8.0
"""Of one flash, or of one window's length of signal. No single burst can then make a selection."""

_FOR_MORE_TRIES = 0.5
_LEAST_PROBABILITY = 1e-30
_NAMES = ("means", "deviations", "separations")
_UNMEASURED_DEVIATION, _UNMEASURED_SEPARATION = 1.4, 2.0


class Response(NamedTuple):
    """To one flash, in deviations from that to a flash which isn't attended."""

    size: float
    expected: float
    """Of an attended one."""
    worth: float = 1.0
    """The share of its evidence that counts."""


def margins_of(probabilities: ArrayLike) -> NDArray[np.float64]:
    """(..., classes, classes + 1): each class's log odds against each other, and against their mean."""
    logs = np.log(np.maximum(np.asarray(probabilities, np.float64), _LEAST_PROBABILITY))
    pairs = logs[..., :, None] - logs[..., None, :]
    return np.concatenate([pairs, pairs.sum(axis=-1, keepdims=True) / (logs.shape[-1] - 1)], axis=-1)


def rivals_of(classes: int, *, has_rest: bool) -> NDArray[np.bool_]:
    """(classes, classes + 1): what each class must beat. Without a rest class, it must also stand out."""
    return np.column_stack([~np.eye(classes, dtype=bool), np.full(classes, not has_rest)])


def check_weighing(learned: Learned, classes: int) -> None:
    """Raise `ValueError` unless the arrays are safe to use."""
    check_shapes(learned, dict.fromkeys(_NAMES, (np.float64, (classes, classes + 1))))
    is_small = learned["separations"].min() < 0 or learned["deviations"].min() < 1e-6
    if is_small or max(np.abs(each).max() for each in learned.values()) > 1e6:
        raise ValueError("its margins are implausible")


def unmeasured(classes: int, rest: int | None, layout: Layout) -> Learned:
    """For a model with no held-out trials. The figures of a window suit `attended` on a resting person."""
    ones = np.ones((classes, classes + 1))
    if layout.is_locked:  # A flash's log odds are then taken at their word.
        return {"means": -ones / 2, "deviations": ones, "separations": ones}
    means, spread = 0 * ones, _UNMEASURED_DEVIATION * ones
    means[:, :-1] = -_UNMEASURED_SEPARATION * _UNMEASURED_DEVIATION / 2
    if rest is not None:
        means[:, rest] = 0
    return {"means": means, "deviations": spread, "separations": _UNMEASURED_SEPARATION * ones}


class Weighing:
    """Takes a margin to be normal. Its evidence is the logarithm of the ratio of its two likelihoods."""

    def __init__(self, learned: Learned, classes: Sequence[str], rest: int | None, layout: Layout) -> None:
        numbers = [number for number in range(len(classes)) if number != rest]
        learned = learned or unmeasured(len(classes), rest, layout)
        if layout.is_locked:
            numbers = [max(numbers[::-1], key=lambda number: learned["separations"][number].max())]
        self.choices = [classes[number] for number in numbers]
        """The classes that can be selected. Of epochs, the one that an attended flash has."""
        self._numbers = numbers
        self._means, self._deviations, self._separations = (learned[name][numbers] for name in _NAMES)
        self._rivals = rivals_of(len(classes), has_rest=rest is not None)[numbers]
        # The sum for a clear response falls to 0 and tries again more often, so it has more chances to err.
        # Against nobody attending, which may last for hours, its gains are cut to make up for that.
        self._gains, nobody = np.ones_like(self._separations), -1 if rest is None else rest
        tries = np.maximum(self._separations[:, nobody] ** 2 / 2, 1)
        self._gains[:, nobody] /= 1 + _FOR_MORE_TRIES * np.log(tries)
        # Windows overlap, so a hop has only its own share of a window's evidence.
        self._share = layout.hop / layout.window

    def evidence(self, probabilities: Iterable[float]) -> list[float]:
        """For each of the `choices`: that of one hop, against its strongest rival."""
        nats = self._separations * (self._sizes(probabilities) - self._separations / 2)
        least = np.where(self._rivals, np.minimum(nats, self._gains * nats), math.inf).min(axis=1)
        return list((self._share * least.clip(-MOST_NATS, MOST_NATS)).tolist())

    def response(self, probabilities: Iterable[float]) -> Response:
        """Of a model of epochs with two classes."""
        other = 1 - self._numbers[0]
        return Response(float(self._sizes(probabilities)[0, other]), float(self._separations[0, other]))

    def _sizes(self, probabilities: Iterable[float]) -> NDArray[np.float64]:
        return np.asarray((margins_of(list(probabilities))[self._numbers] - self._means) / self._deviations)
