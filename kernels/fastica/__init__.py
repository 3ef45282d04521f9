"""Symmetric FastICA with the logcosh contrast (Hyvärinen, 1999), after rank-aware whitening."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backend import Array, Backend, twin

RANK_TOLERANCE = 1e-7
"""Directions with less than this share of the largest variance are empty.

An average reference or a flat channel leaves one, and whitening it would blow rounding noise up to a source.
"""


class Decomposition(NamedTuple):
    """`sources = unmixing @ (sample - mean)`, each with unit variance, and `mixing` takes them back."""

    unmixing: NDArray[np.float64]
    """(rank, channels)"""
    mixing: NDArray[np.float64]
    """(channels, rank)"""
    iterations: int
    converged: bool


def decompose(
    backend: Backend, samples: NDArray[Any], *, seed: int, max_iterations: int = 200, tolerance: float = 1e-4
) -> Decomposition:
    """Find the independent components of `samples`, (samples, channels), the strongest first."""
    centred: Array = backend.upload(samples).astype(np.float64)
    centred -= centred.mean(axis=0)
    variances, axes = np.linalg.eigh(backend.download(centred.T @ centred) / len(samples))
    kept = variances > max(RANK_TOLERANCE * variances[-1], 0.0)
    deviations, axes = np.sqrt(variances[kept]), axes[:, kept]
    if len(deviations) == 0:
        return Decomposition(axes.T, axes, 0, True)
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(deviations))])  # LAPACK's signs vary.
    whitener = (axes / deviations).T
    start = np.random.default_rng(seed).standard_normal((len(deviations),) * 2)
    white = backend.upload(whitener) @ centred.T
    rotation, iterations, converged = twin(backend, __name__).rotate(white, start, max_iterations, tolerance)
    mixing = (axes * deviations) @ rotation.T
    order = np.argsort(-np.sum(mixing**2, axis=0))
    return Decomposition((rotation @ whitener)[order], mixing[:, order], iterations, converged)
