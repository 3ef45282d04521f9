"""The one rule on whether a model is good enough to move a hand."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.evaluation.scores import balanced_accuracy

_LEAST_OF_A_CLASS = 1 / 3
_LEAST_OF_A_PAIR = 2 / 3
_CLEARLY_ABOVE_CHANCE = 0.01
REMEDY = "Check the electrodes, and record again, with each gesture made on its cue and held."


class Fitness(NamedTuple):
    """What held-out windows say of a model."""

    failed_classes: list[str]
    unfit: str | None
    """Why it must not go live, or None."""


def judge(classes: Sequence[str], confusion: NDArray[np.int64], p_value: float | None = None) -> Fitness:
    """`confusion` counts held-out windows, with a row for each true class. An empty row isn't judged.

    The whole must be halfway from guessing to no mistakes, and no class or pair of classes far behind.
    Selections add up weak answers until they are sure, so for those a small `p_value` of the trials will do.
    """
    if p_value is not None and p_value < _CLEARLY_ABOVE_CHANCE:
        return Fitness([], None)
    totals = confusion.sum(axis=1)
    scored, right = totals > 0, np.diag(confusion)
    shares = right / np.maximum(totals, 1)
    # Two classes that were made alike each get half of their windows right, which a good mean would hide.
    against = right[:, None] / np.maximum(right[:, None] + confusion, 1)
    alike = ((against + against.T) / 2 < _LEAST_OF_A_PAIR) & ~np.eye(len(classes), dtype=bool)
    weak = scored & (shares < _LEAST_OF_A_CLASS)
    sound = scored & ~weak
    failed = weak | (alike & sound & sound[:, None]).any(axis=1)
    accuracy, needed = balanced_accuracy(confusion), (1 + 1 / len(classes)) / 2
    if accuracy < needed:
        failed |= scored & (shares < needed)
    if not failed.any():
        return Fitness([], None)
    numbers = np.flatnonzero(failed).tolist()
    figures = listed(f"{classes[number]} ({shares[number]:.0%} right)" for number in numbers)
    overall = f", and gets {accuracy:.1%} in all where it needs {needed:.1%}" if accuracy < needed else ""
    return Fitness(
        [classes[number] for number in numbers],
        f"The model must not go live: on held-out signal it fails at {figures}{overall}.",
    )
