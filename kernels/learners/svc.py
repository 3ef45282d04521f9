"""Trains a support vector machine with a Gaussian kernel: C-SVC, one class against one."""

import numpy as np

from nervelane.kernels.backends import Array, Backend, checked_rows
from nervelane.kernels.learners.probabilities import sharpness
from nervelane.kernels.ops import smo
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.kernels.ops.network import Layer
from nervelane.kernels.ops.svm import Machine


def fit(
    backend: Backend, data: TrainingRows, cost: float, gamma: float | None, tolerance: float = 1e-3
) -> tuple[Machine, bool]:
    """The machine, and whether it converged. `gamma` defaults to 1 / (features × the variance of all values).

    The folds that calibrate it are consecutive parts of each class, since neighbouring windows overlap.
    """
    order, counts = np.argsort(data.answers, kind="stable"), np.bincount(data.answers)
    labels, weights, starts = data.answers[order], data.weights[order], np.r_[0, np.cumsum(counts)]
    ranks = np.arange(len(labels)) - starts[labels]
    folds = np.where(counts[labels] > 1, ranks * smo.FOLDS // counts[labels], smo.FOLDS)
    with backend.batch():
        rows = checked_rows(backend, data.rows)[backend.upload(order)]
        gamma = gamma or _scale_gamma(backend, rows)
        task = smo.Task(TrainingRows(rows, labels, cost * weights), starts, folds, gamma, tolerance)
        solution = smo.solve(backend, task)
        used = np.asarray(solution.coefficients.any(axis=0))
        used[0] |= not used.any()
        vectors = backend.download(rows[backend.upload(np.flatnonzero(used))])
        layer = Layer.unscaled(vectors, np.full(used.sum(), gamma))
    slopes = []
    for one, other, members in task.pairs():
        tested = members[folds[members] < smo.FOLDS]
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
