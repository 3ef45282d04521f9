"""Measures of each raw channel's health, and flags for those that are outside their limits."""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

LEVEL, CLIPPED, MAINS_50, MAINS_60, STILL = range(5)
"""Rows of the measures, rows of their upper limits, and bits of the flags.

LEVEL is the RMS of the steps between samples, which no offset or drift affects. CLIPPED is the share of
samples at the highest or the lowest value: one that repeats the sample before counts whole, any other half,
and the two halves that every signal has are taken off. MAINS_50 and MAINS_60 are the amplitude
where that frequency has more than `SWAMPING_SHARE` of the variance, and 0 otherwise.
STILL is the number of samples since the value last changed.
"""
MEASURES = 5
LOW_LEVEL = 5
"""The row of the limits with the least level, and the bit that is set below it."""
LEAST_SWING = 6
"""The row of the limits with the range that a channel must exceed to count as clipped.

A quiet channel that moves between a few counts is often at its extremes, and is not clipped.
"""
LIMITS = 7
MAINS_HZ = (50.0, 60.0)
SWAMPING_SHARE = 0.8


def bind(
    space: Workspace,
    span: int,
    rate_hz: float,
    limits: NDArray[np.float32],
    source: Array,
    measures: Array,
    flags: Array,
) -> Step:
    """Judge the last `span` samples of each window against `limits`, (LIMITS, channels).

    Writes `measures`, (windows, MEASURES, channels) float32, and `flags`, (windows, channels) uint8.
    """
    taper = np.hanning(span + 2)[1:-1]
    waves = [
        wave(2 * np.pi * mains_hz * np.arange(span) / rate_hz) * (2 * mains_hz < rate_hz)
        for mains_hz in MAINS_HZ
        for wave in (np.cos, np.sin)
    ]
    table = np.stack(waves) * 2 * taper / taper.sum()
    table -= np.outer(table.sum(axis=1), taper / taper.sum())  # An offset must not leak into the mains.
    table = np.vstack([table, taper / taper.sum(), np.zeros((3, span))])  # Padded for 16-byte loads.
    tables = (space.backend.upload(array.astype(np.float32)) for array in (table.T, limits))
    return twin(space.backend, __name__).bind(space, *tables, source, measures, flags)
