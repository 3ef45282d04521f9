"""Covariances as vectors in the tangent space at a reference (Barachant et al., 2012)."""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, Step, twin

MOST_CHANNELS = 256
FLOOR = 1e-9
"""Added to every variance, so that a window in which all channels are flat still has a logarithm."""

_MEAN_STEPS = 30
_MEAN_TOLERANCE = 1e-5


def width(channels: int) -> int:
    """The length of a tangent vector."""
    return channels * (channels + 1) // 2


def bind(
    backend: Backend,
    whitener: NDArray[np.float64],
    ridge: float,
    covariances: Array,
    features: Array,
    column: int,
) -> Step:
    """Write the upper triangle of log(W C Wᵀ), row by row, to `features[window, column:]`.

    W is `whitener`, the inverse square root of the reference. C is the window's covariance with `ridge`
    times its mean variance added to the diagonal. Entries off the diagonal are multiplied by √2.
    """
    arguments = (backend.upload(whitener), ridge, covariances, features, column)
    return twin(backend, __name__).bind(*arguments)


def fit_whitener(backend: Backend, covariances: NDArray[np.float64], ridge: float) -> NDArray[np.float64]:
    """The inverse square root of the Riemannian mean of `covariances`, (windows, channels, channels)."""
    count, channels, _ = covariances.shape
    on_device = backend.upload(covariances)
    vectors = backend.zeros((count, width(channels)), np.float32)
    rows, columns = np.triu_indices(channels)
    mean = covariances.mean(axis=0)
    mean += (ridge * np.trace(mean) / channels + FLOOR) * np.eye(channels)
    stride, shortest = 1.0, np.inf
    for _ in range(_MEAN_STEPS):
        bind(backend, _power(mean, -0.5), ridge, on_device, vectors, 0)(count)
        direction = backend.download(vectors.mean(axis=0, dtype=np.float64))
        length = float(np.linalg.norm(direction))
        if length < _MEAN_TOLERANCE:
            break
        # Full steps overshoot when the covariances lie far apart.
        stride, shortest = (stride, length) if length < shortest else (stride / 2, shortest)
        move = np.zeros_like(mean)
        move[rows, columns] = move[columns, rows] = direction / np.where(rows == columns, 1, np.sqrt(2))
        values, axes = np.linalg.eigh(stride * move)
        root = _power(mean, 0.5) @ axes
        mean = (root * np.exp(values)) @ root.T
    return _power(mean, -0.5)


def _power(matrix: NDArray[np.float64], exponent: float) -> NDArray[np.float64]:
    values, axes = np.linalg.eigh(matrix)
    return np.asarray((axes * values**exponent) @ axes.T)
