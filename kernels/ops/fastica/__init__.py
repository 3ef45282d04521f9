"""FastICA (Hyvärinen, 1999), after rank-aware whitening."""

from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, twin
from nervelane.kernels.errors import DataError

Algorithm = Literal["symmetric", "deflation"]
Contrast = Literal["logcosh", "exp", "cube"]
ALGORITHMS: tuple[str, ...] = get_args(Algorithm)
CONTRASTS: tuple[str, ...] = get_args(Contrast)

MOST_COMPONENTS = 1024
RANK_TOLERANCE = 1e-7
"""Directions with less than this share of the largest variance are empty.

An average reference or a flat channel leaves one, and whitening it would blow rounding noise up to a source.
"""


class Options(NamedTuple):
    """What a back end's `rotate(white, start, options)` needs to know. `white` is (samples, rank)."""

    algorithm: Algorithm
    contrast: Contrast
    max_iterations: int
    tolerance: float


class Decomposition(NamedTuple):
    """`sources = unmixing @ (sample - mean)`, each with unit variance, and `mixing` takes them back."""

    unmixing: NDArray[np.float64]
    """(rank, channels)"""
    mixing: NDArray[np.float64]
    """(channels, rank)"""
    iterations: int
    """With deflation, the most that a component took."""
    converged: bool
    mean: NDArray[np.float64]
    """(channels,)"""


def decompose(
    backend: Backend,
    samples: Array,
    *,
    seed: int,
    max_iterations: int = 200,
    tolerance: float = 1e-4,
    algorithm: Algorithm = "symmetric",
    contrast: Contrast = "logcosh",
    components: int | None = None,
    start: NDArray[np.float64] | None = None,
) -> Decomposition:
    """Find the independent components of `samples`, (samples, channels), on the host or the device.

    `components` keeps only that many principal directions. The strongest component comes first, and its map's
    largest entry is positive. With `start`, an earlier unmixing matrix, they keep its order and signs.
    """
    own = twin(backend, __name__)
    with backend.batch(), own.host_threads(), np.errstate(invalid="ignore", over="ignore"):
        centred = backend.adopt(samples).astype(np.float64)
        mean = backend.upload(np.ones(len(centred))) @ centred / len(centred)
        centred -= mean
        covariance, mean = backend.download(centred.T @ centred) / len(centred), backend.download(mean)
        deviations, axes = _principal_axes(covariance, mean, components)
        if len(deviations) == 0:
            return Decomposition(axes.T, axes, 0, True, mean)
        whitener, colourer = axes / deviations, axes * deviations
        first = _first_rotation(len(deviations), seed, None if start is None else start @ colourer)
        rotation, iterations, converged = own.rotate(
            centred @ backend.upload(whitener), first, Options(algorithm, contrast, max_iterations, tolerance)
        )
        if start is None:
            maps = rotation @ colourer.T
            rotation = (rotation * _peak_signs(maps.T)[:, None])[np.argsort(-np.sum(maps**2, axis=1))]
        else:
            rotation = rotation * np.copysign(1, np.sum(rotation * first, axis=1))[:, None]
        return Decomposition(rotation @ whitener.T, colourer @ rotation.T, iterations, converged, mean)


def _principal_axes(
    covariance: NDArray[np.float64], mean: NDArray[np.float64], components: int | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The deviations, (rank,), along the axes that aren't empty, (channels, rank)."""
    if not np.isfinite(covariance).all():
        raise DataError("The signal holds NaN, inf or values too large for ICA. Cut them out first.")
    variances, axes = np.linalg.eigh(covariance)
    rounding = (1e-12 * np.abs(mean).max()) ** 2  # What centring leaves of flat channels.
    rank = int(np.sum(variances > max(RANK_TOLERANCE * variances[-1], rounding)))
    rank = min(rank, components or rank)
    if rank > MOST_COMPONENTS:
        raise DataError(
            f"ICA finds at most {MOST_COMPONENTS} components, and there are {rank}. Ask for fewer."
        )
    axes = axes[:, ::-1][:, :rank]
    return np.sqrt(variances[::-1][:rank]), axes * _peak_signs(axes)  # LAPACK's signs vary.


def _peak_signs(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.copysign(1, columns[np.abs(columns).argmax(axis=0), np.arange(columns.shape[1])]))


def _first_rotation(rank: int, seed: int, earlier: NDArray[np.float64] | None) -> NDArray[np.float64]:
    """Unit rows: those of `earlier` that still span the whitened space, in order, then random ones."""
    rows = np.random.default_rng(seed).standard_normal((rank, rank))
    if earlier is not None and len(earlier):
        from scipy.linalg import qr

        basis, triangle, order = qr(earlier.T, pivoting=True)
        kept = int(np.sum(np.abs(np.diag(triangle)) > 1e-6 * abs(triangle[0, 0])))
        rows = np.vstack([earlier[np.sort(order[:kept])], rows[kept:, kept:] @ basis[:, kept:].T])
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))
