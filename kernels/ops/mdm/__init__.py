"""The Riemannian distance from a covariance to each class's mean (Barachant et al., 2012)."""

import math

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, Step, in_order, twin
from nervelane.kernels.ops import gather, tangent


def size_of(width: int) -> int:
    """The side of the matrix whose upper triangle has `width` entries."""
    return math.isqrt(2 * width)


def places(size: int) -> NDArray[np.int32]:
    """(size, size): where each entry of a symmetric matrix is in its upper triangle, taken row by row."""
    found = np.zeros((size, size), np.int32)
    rows, columns = np.triu_indices(size)
    found[rows, columns] = found[columns, rows] = np.arange(len(rows))
    return found


def bind(
    backend: Backend, whiteners: NDArray[np.float64], ridge: float, features: Array, squares: Array
) -> Step:
    """Write the squared distances to `squares`, (windows, classes), for upper triangles in `features`.

    `whiteners` are the means' inverse square roots. A distance is the length of the tangent vector at a mean.
    """
    (windows, width), (classes, size, _) = features.shape, whiteners.shape
    matrices = backend.zeros((windows, size, size), np.float64)
    vectors = backend.zeros((windows, classes * width), np.float32)
    logarithms = [
        tangent.bind(backend, whitener, ridge, matrices, vectors, index * width)
        for index, whitener in enumerate(whiteners)
    ]
    unfold = gather.bind(backend, places(size), features, matrices, 0)
    measure = twin(backend, __name__).bind(vectors.reshape(windows, classes, width), squares)
    return in_order([unfold, backend.together(logarithms), measure])
