import cupy
import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backend import Array


def rotate(
    white: Array, start: NDArray[np.float64], max_iterations: int, tolerance: float
) -> tuple[NDArray[np.float64], int, bool]:
    rotation = _decorrelate(cupy.asarray(start))
    for iteration in range(1, max_iterations + 1):
        contrast = cupy.tanh(rotation @ white)
        slope = 1 - (contrast * contrast).mean(axis=1, keepdims=True)
        previous, rotation = rotation, _decorrelate(contrast @ white.T / white.shape[1] - slope * rotation)
        if float(abs(abs((rotation * previous).sum(axis=1)) - 1).max()) < tolerance:
            return rotation.get(), iteration, True
    return rotation.get(), max_iterations, False


def _decorrelate(rows: Array) -> Array:
    values, axes = cupy.linalg.eigh(rows @ rows.T)
    return (axes / cupy.sqrt(cupy.maximum(values, np.finfo(np.float64).tiny))) @ axes.T @ rows
