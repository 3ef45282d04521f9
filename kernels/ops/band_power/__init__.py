"""The logarithm of each channel's power in frequency bands, from a Hann-tapered periodogram."""

import math
from collections.abc import Sequence

import numpy as np

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

LOG_FLOOR = 1e-12
"""Added before the logarithm, to keep a flat channel finite."""


def bin_range(low_hz: float, high_hz: float, rate_hz: float, window: int) -> range:
    """The Fourier bins with low_hz <= frequency < high_hz, leaving out 0 Hz and half the rate."""
    first, stop = (math.ceil(round(edge * window / rate_hz, 9)) for edge in (low_hz, high_hz))
    return range(max(first, 1), min(stop, (window + 1) // 2))


def bind(space: Workspace, bins: Sequence[range], source: Array, features: Array, column: int) -> Step:
    """Write (bands, channels) values for each window to `features[window, column:]`."""
    angle = 2 * np.pi * np.arange(space.window) / space.window
    taper = 0.5 - 0.5 * np.cos(angle)
    taper *= np.sqrt(2 / (space.window * np.sum(taper**2)))  # A sine of amplitude A has the power A² / 2.
    table = space.backend.upload(np.stack([np.cos(angle), np.sin(angle), taper]))
    edges = space.backend.upload(np.array([(band.start, band.stop) for band in bins], np.int32))
    return twin(space.backend, __name__).bind(space, table, edges, source, features, column)
