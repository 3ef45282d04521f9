"""Trains a support vector machine with a Gaussian kernel: C-SVC, one class against one (Fan et al., 2005)."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, checked_rows, twin
from nervelane.kernels.learners.probabilities import sharpness
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.kernels.ops.network import Layer
from nervelane.kernels.ops.svm import Machine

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


def fit(
    backend: Backend, data: TrainingRows, cost: float, gamma: float | None, tolerance: float = 1e-3
) -> tuple[Machine, bool]:
    """The machine, and whether it converged. `gamma` defaults to 1 / (features × the variance of all values).

    The folds that calibrate it are consecutive parts of each class, since neighbouring windows overlap.
    """
    order, counts = np.argsort(data.answers, kind="stable"), np.bincount(data.answers)
    labels, weights, starts = data.answers[order], data.weights[order], np.r_[0, np.cumsum(counts)]
    ranks = np.arange(len(labels)) - starts[labels]
    folds = np.where(counts[labels] > 1, ranks * FOLDS // counts[labels], FOLDS)
    with backend.batch():
        rows = checked_rows(backend, data.rows)[backend.upload(order)]
        gamma = gamma or _scale_gamma(backend, rows)
        task = Task(TrainingRows(rows, labels, cost * weights), starts, folds, gamma, tolerance)
        solution: Solution = twin(backend, __name__).solve(task)
        used = np.asarray(solution.coefficients.any(axis=0))
        used[0] |= not used.any()
        layer = Layer.unscaled(
            backend.download(rows[backend.upload(np.flatnonzero(used))]), np.full(used.sum(), gamma)
        )
    slopes = []
    for one, other, members in task.pairs():
        tested = members[folds[members] < FOLDS]
        margins = solution.held_out[task.rivals(one, other, tested)]
        slopes.append(sharpness(np.c_[margins, 0 * margins], 1 * (labels[tested] == other), weights[tested]))
    ends = np.cumsum(used)[starts[1:] - 1].astype(np.int32)
    coefficients = np.ascontiguousarray(solution.coefficients[:, used])
    return Machine(layer, ends, coefficients, solution.bias, np.array(slopes)), solution.converged


def _scale_gamma(backend: Backend, rows: Array) -> float:
    means, variances = (
        backend.download(moment(axis=0, dtype=np.float64)) for moment in (rows.mean, rows.var)
    )
    total = float(variances.sum() + len(means) * means.var())
    return 1 / total if total > 1e-30 else 1.0
