"""Learns the limits of signal quality from a signal that has no fault."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import quality
from nervelane.pipelines.models.quality import (
    LEAST_CLIPPED_SHARE,
    QUIET_MARGIN,
    SWING_STEPS,
    default_limits,
    span_of,
)
from nervelane.pipelines.stages import spool
from nervelane.pipelines.stages.signal import TrainingSignal

_LOUD_MARGIN = 4.0
_LEAST_STILL_S = 0.03
_LEAST_STILL_SAMPLES = 8
_CACHED_VALUES = 1 << 16


def measures_of(signal: TrainingSignal, least_swing: ArrayLike | None = None) -> NDArray[np.float32]:
    """The quality kernel's, as (wanted windows, MEASURES, channels). By default the signal sets the swing."""
    layout, channels = signal.layout, len(signal.layout.channels)
    limits = default_limits(channels)
    limits[quality.LEAST_SWING] = _least_swings(signal) if least_swing is None else least_swing

    def measure(space: Workspace, source: Array, measures: Array) -> Step:
        flags = space.rows(channels, dtype=np.uint8)
        return quality.bind(space, span_of(layout), layout.rate_hz, limits, source, measures, flags)

    return signal.per_window(measure, (quality.MEASURES, channels))


def _least_swings(signal: TrainingSignal) -> NDArray[np.float64]:
    smallest_steps = np.full(len(signal.layout.channels), np.inf)
    rows = max(_CACHED_VALUES // len(smallest_steps), 1)
    for block in (block for segment in signal.segments for block in spool.blocks(segment, overlap=1)):
        for first in range(0, len(block) - 1, rows):
            steps = np.abs(np.diff(block[first : first + rows + 1], axis=0))
            steps[steps == 0] = np.inf
            np.minimum(smallest_steps, steps.min(axis=0), out=smallest_steps)
    return np.where(np.isfinite(smallest_steps), SWING_STEPS * smallest_steps, 0)


def fit_limits(signal: TrainingSignal, used: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Limits with a margin around a signal that has no fault. A hard gesture that clipped may clip again."""
    layout, limits = signal.layout, default_limits(len(used))
    limits[quality.LEAST_SWING] = _least_swings(signal)
    measures = measures_of(signal.with_every_window(), limits[quality.LEAST_SWING])
    peaks = np.array([np.quantile(measures[:, row], 0.999, axis=0) for row in range(quality.MEASURES)])
    levels = measures[:, quality.LEVEL]
    # A shifted electrode may see its neighbour's muscle, so no channel is held below the typical one.
    limits[quality.LEVEL] = _LOUD_MARGIN * np.maximum(peaks[quality.LEVEL], np.median(peaks[quality.LEVEL]))
    limits[quality.CLIPPED] = 1.5 * peaks[quality.CLIPPED] + LEAST_CLIPPED_SHARE
    for mains in (quality.MAINS_50, quality.MAINS_60):
        limits[mains] = np.maximum(3 * peaks[mains], 2 * np.median(levels, axis=0))
    # A channel that freezes must be caught before it has filled enough of the window to mislead the model.
    least_still = max(_LEAST_STILL_S * layout.rate_hz, _LEAST_STILL_SAMPLES)
    limits[quality.STILL] = 3 * np.quantile(measures[:, quality.STILL], 0.995, axis=0) + least_still
    least = np.maximum(np.quantile(levels, 0.01, axis=0) / QUIET_MARGIN, limits[quality.LOW_LEVEL])
    limits[quality.LOW_LEVEL] = least * used
    return limits
