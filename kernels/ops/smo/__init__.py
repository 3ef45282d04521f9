"""Solves the dual problem of a support vector machine, for each pair of classes (Fan et al., 2005)."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend, twin
from nervelane.kernels.ops.growth import TrainingRows

FOLDS = 3


class Task(NamedTuple):
    """What a back end solves, once with all rows and once without each fold."""

    data: TrainingRows
    """In the order of the classes. The weights are the bounds of the coefficients."""
    starts: NDArray[np.int64]
    """(classes + 1,) where each class begins."""
    folds: NDArray[np.int64]
    """(rows,) below `FOLDS`, or `FOLDS` for a row that is never held out."""
    gamma: float
    tolerance: float

    def pairs(self) -> list[tuple[int, int, NDArray[np.int64]]]:
        """Two classes and their rows, in the order of `Machine.bias`."""
        spans = [np.arange(start, stop) for start, stop in zip(self.starts, self.starts[1:], strict=False)]
        return [(a, b, np.r_[spans[a], spans[b]]) for a, b in combinations(range(len(spans)), 2)]

    def rivals(self, one: int, other: int, rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
        """The index of a pair's rows in an array of (classes - 1, rows), as in `Machine.coefficients`."""
        return np.where(rows < self.starts[other], other - 1, one), rows


class Solution(NamedTuple):
    """The first two are (classes - 1, rows), laid out as `Machine.coefficients`."""

    coefficients: NDArray[np.float64]
    held_out: NDArray[np.float64]
    """A row's margins from the machine that was fitted without its fold."""
    bias: NDArray[np.float64]
    converged: bool


def most_steps(rows: int) -> int:
    """When the solver gives up."""
    return max(100 * rows, 1_000_000)


def solve(backend: Backend, task: Task) -> Solution:
    """By sequential minimal optimisation."""
    return twin(backend, __name__).solve(task)
