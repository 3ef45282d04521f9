"""The limits outside which a channel is faulty."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops import quality
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.stages.layout import Layout

LEAST_CLIPPED_SHARE = 0.1
SILENT_RATIO = 20.0
"""A channel this many times quieter than the typical one at its quietest hears nothing."""
QUIET_MARGIN = 5.0
SWING_STEPS = 16

_SPAN_S = 0.25
_NO_LIMIT = 1e30
_FLOOR_SHARE = 1e-3
_FLOOR = 1e-18


def span_of(layout: Layout) -> int:
    """How many samples are judged: the end of the window, so that a long window doesn't hide a fault."""
    return min(layout.window, max(round(_SPAN_S * layout.rate_hz), layout.hop, 4))


def default_limits(channels: int) -> NDArray[np.float32]:
    """Limits for a signal with no model: only a flat, clipped or swamped channel is outside them."""
    limits = np.zeros((quality.LIMITS, channels), np.float32)
    limits[quality.LEVEL] = limits[quality.STILL] = _NO_LIMIT
    limits[quality.CLIPPED] = LEAST_CLIPPED_SHARE
    limits[quality.LOW_LEVEL] = np.finfo(np.float32).tiny
    limits[quality.LEAST_SWING] = SWING_STEPS
    return limits


def limits_in_force(learned: Learned) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """A model's limits, and which of its channels it uses. The others are fed to it as zeros."""
    limits = learned["limits"].copy()
    if (used := learned.get("used")) is None:
        # Such a file's limits excuse any channel that was often flat, and count only repeats as clipping.
        excused = limits[quality.LOW_LEVEL] == 0
        used = ~excused | (limits[quality.LEAST_SWING] > 0)
        limits[quality.LOW_LEVEL, excused] = np.finfo(np.float32).tiny
        limits[quality.CLIPPED] += np.clip(limits[quality.CLIPPED] - LEAST_CLIPPED_SHARE, 0, 1)
    limits[quality.LOW_LEVEL, ~used], limits[quality.STILL, ~used] = 0, _NO_LIMIT
    return limits, used


def log_power(levels: NDArray[Any]) -> NDArray[np.float64]:
    """Of the quality kernel's levels, (..., channels). A flat channel lies 30 dB under the mean."""
    power = np.square(levels, dtype=np.float64)
    return np.asarray(np.log(power + (_FLOOR_SHARE * power.mean(axis=-1, keepdims=True) + _FLOOR)))


def widest(old: NDArray[np.float32], new: NDArray[np.float32]) -> NDArray[np.float32]:
    """Limits that pass whatever either of these does."""
    limits = np.maximum(old, new)
    limits[quality.LOW_LEVEL] = np.minimum(old, new)[quality.LOW_LEVEL]
    return limits
