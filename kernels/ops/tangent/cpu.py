import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.ops.tangent import FLOOR


@compiled("void(f8[:, :, ::1], f8[:, ::1], f8, f4[:, ::1], i8, f8[:, :, ::1], i8)")
def _tangent(
    covariances: Array, whitener: Array, ridge: float, features: Array, column: int, work: Array, hops: int
) -> None:
    size = whitener.shape[0]
    matrix, other = work[0], work[1]
    for window in range(hops):
        matrix[:] = covariances[window]
        added = ridge * np.trace(matrix) / size + FLOOR
        for index in range(size):
            matrix[index, index] += added
        np.dot(whitener, matrix, other)
        np.dot(other, whitener.T, matrix)
        if np.isfinite(matrix.sum()):
            values, axes = np.linalg.eigh(matrix)
            for index in range(size):
                logarithm = np.log(max(abs(values[index]), 1e-150))
                for row in range(size):
                    other[row, index] = axes[row, index] * logarithm
            np.dot(other, axes.T, matrix)
        else:
            matrix[:] = np.nan  # LAPACK would raise. The CUDA kernel passes NaN on, and the policy stops it.
        place = column
        for row in range(size):
            for index in range(row, size):
                features[window, place] = matrix[row, index] * (1.0 if index == row else np.sqrt(2.0))
                place += 1


def bind(whitener: Array, ridge: float, covariances: Array, features: Array, column: int) -> Step:
    work = np.zeros((2, *whitener.shape))
    return lambda hops: _tangent(covariances, whitener, ridge, features, column, work, hops)
