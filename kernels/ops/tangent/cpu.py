import math

import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import aligned, compiled
from nervelane.kernels.backends.cpu_lanes import LANES, load, store
from nervelane.kernels.backends.cpu_linalg import (
    LOWER,
    PLAIN,
    TRANSPOSED,
    WITH_VECTORS,
    dgemm,
    dsyevd,
    dsyevd_room,
)
from nervelane.kernels.ops.tangent import FLOOR

_ROOT_OF_TWO = math.sqrt(2)


@compiled(
    "void(f8[:, :, ::1], f8[:, ::1], f8, f4[:, ::1], i8, f8[:, :, ::1], f8[::1], f8[::1], i8[::1], i8[::1], "
    "i8)"
)
def _tangent(
    covariances: Array,
    whitener: Array,
    ridge: float,
    features: Array,
    column: int,
    matrices: Array,
    values: Array,
    work: Array,
    integers: Array,
    failure: Array,
    hops: int,
) -> None:
    size = whitener.shape[0]
    matrix, other, axes = matrices[0], matrices[1], matrices[2]
    for window in range(hops):
        trace = total = 0.0
        for row in range(size):
            trace += covariances[window, row, row]
        for row in range(size):
            for index in range(0, size, LANES):
                store(matrix, (row, index), load(covariances, (window, row, index)))
            matrix[row, row] += ridge * trace / size + FLOOR
        dgemm((PLAIN, PLAIN, size, size, size, 1.0, matrix, size, whitener, size, 0.0, other, size))
        dgemm((TRANSPOSED, PLAIN, size, size, size, 1.0, whitener, size, other, size, 0.0, matrix, size))
        for row in range(size):
            for index in range(size):
                axes[index, row] = matrix[row, index]
                total += matrix[row, index]
        failure[0] = not math.isfinite(total)
        if not failure[0]:
            dsyevd(
                (
                    WITH_VECTORS,
                    LOWER,
                    size,
                    axes,
                    size,
                    values,
                    work,
                    len(work),
                    integers,
                    len(integers),
                    failure,
                )
            )
        for index in range(size):
            # The CUDA kernel too passes NaN on, and the policy stops it.
            logarithm = math.nan if failure[0] else math.log(max(abs(values[index]), 1e-150))
            for row in range(size):
                other[row, index] = axes[index, row] * logarithm
        dgemm((PLAIN, PLAIN, size, size, size, 1.0, axes, size, other, size, 0.0, matrix, size))
        place = column
        for row in range(size):
            for index in range(row, size):
                features[window, place] = matrix[row, index] * (1.0 if index == row else _ROOT_OF_TWO)
                place += 1


def bind(whitener: Array, ridge: float, covariances: Array, features: Array, column: int) -> Step:
    size = len(whitener)
    room = (aligned((3, size, size), np.float64), np.zeros(size), *dsyevd_room(size), np.zeros(1, np.int64))
    arguments = (covariances, whitener, ridge, features, column, *room)
    return lambda hops: _tangent(*arguments, hops)
