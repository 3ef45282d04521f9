"""Canonical correlation between a window and each stimulus's sines, over a bank of bands (Chen, 2015)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, in_order, twin
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import covariance

MOST_CHANNELS, MOST_HARMONICS = 64, 6
FLOOR = 1e-6
"""Added before the logarithm, to keep a flat signal finite."""


def references(cycles: Sequence[float], harmonics: int, window: int) -> NDArray[np.float64]:
    """(stimuli, window, 2 × harmonics), orthonormal and without a mean, from cycles per sample.

    Harmonics near or above half the rate are columns of zeros.
    """
    found = np.zeros((len(cycles), window, 2 * harmonics))
    for own, fundamental in zip(found, cycles, strict=True):
        kept = [n * fundamental for n in range(1, harmonics + 1) if n * fundamental < 0.475]
        phases = 2 * np.pi * np.outer(np.arange(window), kept)
        waves = np.hstack([np.sin(phases), np.cos(phases)])
        own[:, : waves.shape[1]] = np.linalg.qr(waves - waves.mean(axis=0))[0]
    return found


def bind(
    space: Workspace, waves: NDArray[np.float64], bands: Sequence[Array], features: Array, column: int
) -> Step:
    """Write the logarithm of each stimulus's squared correlation, as a mean over the rings `bands`.

    Band n, from 1, has the weight n^-1.25 + 0.25.
    """
    weights = np.arange(1, len(bands) + 1) ** -1.25 + 0.25
    table, covariances = space.backend.upload(waves), space.rows(*[bands[0].shape[1]] * 2, dtype=np.float64)
    steps = []
    for number, (band, share) in enumerate(zip(bands, (weights / weights.sum()).tolist(), strict=True)):
        place = (column, number == 0, number == len(bands) - 1)
        correlate = twin(space.backend, __name__).bind(
            space, (band, covariances, table, features), share, *place
        )
        steps += [covariance.bind(space, band, covariances), correlate]
    return in_order(steps)
