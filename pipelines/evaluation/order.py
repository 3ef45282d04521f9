"""A test against chance for cues in blocks. Signal drifts, so time can stand in for a class."""

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.evaluation.scores import SHUFFLES, SIGNIFICANCE

IN_BLOCKS = (
    "The trials of a class follow one another, so a slow change in the signal could pass for the class, and "
    "flatter these figures. Only neighbouring trials are compared with chance. Mix the order of the cues."
)


def comes_in_blocks(truths: NDArray[np.int64], rest: int | None) -> bool:
    """Whether the trials' classes, in order of time, repeat more than shuffled ones, with rest or without."""
    random = np.random.default_rng(0)
    for classes in (truths, truths[truths != rest]):
        shuffled = (random.permutation(classes) for _ in range(SHUFFLES))
        repeats = np.count_nonzero(classes[1:] == classes[:-1])
        as_many = sum(np.count_nonzero(each[1:] == each[:-1]) >= repeats for each in shuffled)
        if (as_many + 1) / (SHUFFLES + 1) < SIGNIFICANCE:
            return True
    return False


def p_among_neighbours(truths: NDArray[np.int64], answers: NDArray[np.int64]) -> float:
    """How often the balanced accuracy is as high when labels are only swapped within pairs of neighbours."""
    worths = 1 / np.maximum(np.bincount(truths), 1)
    truths, answers = (each[: len(each) // 2 * 2].reshape(-1, 2) for each in (truths, answers))
    own, swapped = ((worths[each] * (each == answers)).sum(axis=1) for each in (truths, truths[:, ::-1]))
    random = np.random.default_rng(0)
    as_high = sum((swapped - own) @ random.integers(0, 2, len(own)) >= -1e-9 for _ in range(SHUFFLES))
    return (int(as_high) + 1) / (SHUFFLES + 1)
