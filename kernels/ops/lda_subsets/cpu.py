import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.cpu_parallel import spread
from nervelane.kernels.ops.lda_subsets import MARGIN_UNIT, RIDGE, Statistics

_NEVER = np.float32(-1e30)
_TILE = 256


@compiled("f4[:, ::1](f8[:, ::1], f8[:, ::1], u1[::1], i4[::1], f8)", allocates=True)
def _fit(covariance: Array, means: Array, present: Array, columns: Array, shrinkage: float) -> Array:
    """(classes, size + 1) weights, with the bias last."""
    size, classes = len(columns), len(means)
    added = RIDGE
    for column in columns:
        added += shrinkage * covariance[column, column] / size
    # Cholesky's method. The means are further rows, which come out multiplied by the factor's inverse.
    matrix = np.empty((size + classes, size))
    for row in range(size + classes):
        for column in range(min(row + 1, size)):
            if row < size:
                value = (1 - shrinkage) * covariance[columns[row], columns[column]]
            else:
                value = means[row - size, columns[column]]
            for earlier in range(column):
                value -= matrix[row, earlier] * matrix[column, earlier]
            if row == column:
                matrix[row, row] = np.sqrt(max(value + added, RIDGE))
            else:
                matrix[row, column] = value / matrix[column, column]
    weights = np.empty((classes, size + 1), np.float32)
    for target in range(classes):
        solved, squares = matrix[size + target], 0.0
        for index in range(size):
            squares += solved[index] ** 2
        for index in range(size - 1, -1, -1):
            solved[index] /= matrix[index, index]
            weights[target, index] = solved[index] * present[target]
            for earlier in range(index):
                solved[earlier] -= matrix[index, earlier] * solved[index]
        weights[target, size] = -0.5 * squares if present[target] else _NEVER
    return weights


@compiled("void(f4[:, ::1], i4[::1], f4[:, ::1], i4[::1], i8, i8, i8[::1], i8[::1])", allocates=True)
def _test(
    weights: Array,
    columns: Array,
    tests: Array,
    labels: Array,
    start: int,
    stop: int,
    right: Array,
    sums: Array,
) -> None:
    odds, own, rival = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    for first in range(start, stop, _TILE):
        count = min(_TILE, stop - first)
        truth = labels[first : first + count]
        rival[:] = _NEVER
        for target in range(len(weights)):
            odds[:] = weights[target, -1]
            for index in range(len(columns)):
                values, weight = tests[columns[index], first : first + count], weights[target, index]
                for row in range(count):
                    odds[row] += weight * values[row]
            for row in range(count):
                own[row] = odds[row] if truth[row] == target else own[row]
                rival[row] = rival[row] if truth[row] == target else max(rival[row], odds[row])
        for row in range(count):
            margin = own[row] - rival[row]
            right[truth[row]] += margin > 0
            sums[truth[row]] += np.int64(np.rint(margin / (1 + abs(margin)) * MARGIN_UNIT))


def score(
    known: Statistics, columns: NDArray[np.int32], starts: NDArray[np.int32], shrinkage: float
) -> NDArray[np.int64]:
    totals = np.zeros((2, len(starts) - 1, known.means.shape[1]), np.int64)
    spread(
        lambda first, stop: _score(*known, columns, starts, shrinkage, first, stop, totals), len(starts) - 1
    )
    return totals


@compiled(
    "void(f8[:, :, ::1], f8[:, :, ::1], u1[:, ::1], f4[:, ::1], i4[::1], i4[::1], i4[::1], i4[::1],"
    " f8, i8, i8, i8[:, :, ::1])",
    allocates=True,
)
def _score(
    covariances: Array,
    means: Array,
    present: Array,
    tests: Array,
    labels: Array,
    edges: Array,
    all_columns: Array,
    starts: Array,
    shrinkage: float,
    first: int,
    stop: int,
    totals: Array,
) -> None:
    for subset in range(first, stop):
        columns = all_columns[starts[subset] : starts[subset + 1]]
        # Neighbouring subsets belong to other threads, and would share a cache line with this one.
        right, sums = np.zeros(means.shape[1], np.int64), np.zeros(means.shape[1], np.int64)
        for split in range(len(means)):
            weights = _fit(covariances[split], means[split], present[split], columns, shrinkage)
            _test(weights, columns, tests, labels, edges[split], edges[split + 1], right, sums)
        for target in range(len(right)):
            totals[0, subset, target], totals[1, subset, target] = right[target], sums[target]
