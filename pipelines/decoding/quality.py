"""Signal quality: limits learned from the training data, and what it means to be outside them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import quality
from nervelane.kernels.ops.intake.feeder import Feeder
from nervelane.pipelines.stages.base import Layout, Learned

if TYPE_CHECKING:
    from nervelane.pipelines.stages.signal import TrainingSignal

Problem: TypeAlias = Literal["invalid", "flat", "too_small", "clipped", "mains", "too_large"]

LEAST_CLIPPED_SHARE = 0.1
SILENT_RATIO = 20.0
"""A channel this many times quieter than the typical one at its quietest hears nothing."""

_SPAN_S = 0.25
_MOST_INVALID_SHARE = 0.2
_NO_LIMIT = 1e30
_QUIET_MARGIN = 5.0
_LOUD_MARGIN = 4.0
_SWING_STEPS = 16
_LEAST_STILL_S = 0.03
_LEAST_STILL_SAMPLES = 8


class Fault(NamedTuple):
    """What is wrong with one channel."""

    channel: int
    problem: Problem
    matters: bool
    """False for mains that the model's filters remove, and for a channel that it doesn't use."""


def span_of(layout: Layout) -> int:
    """How many samples are judged: the end of the window, so that a long window doesn't hide a fault."""
    return min(layout.window, max(round(_SPAN_S * layout.rate_hz), layout.hop, 4))


def default_limits(channels: int) -> NDArray[np.float32]:
    """Limits for a signal with no model: only a flat, clipped or swamped channel is outside them."""
    limits = np.zeros((quality.LIMITS, channels), np.float32)
    limits[quality.LEVEL] = limits[quality.STILL] = _NO_LIMIT
    limits[quality.CLIPPED] = LEAST_CLIPPED_SHARE
    limits[quality.LOW_LEVEL] = np.finfo(np.float32).tiny
    limits[quality.LEAST_SWING] = _SWING_STEPS
    return limits


def measures_of(signal: "TrainingSignal") -> NDArray[np.float32]:
    """The quality kernel's, as (wanted windows, MEASURES, channels)."""
    layout, channels = signal.layout, len(signal.layout.channels)
    limits = default_limits(channels)
    limits[quality.LEAST_SWING] = _least_swings(signal)

    def measure(space: Workspace, source: Array, measures: Array) -> Step:
        flags = space.rows(channels, dtype=np.uint8)
        return quality.bind(space, span_of(layout), layout.rate_hz, limits, source, measures, flags)

    return signal.per_window(measure, (quality.MEASURES, channels))


def _least_swings(signal: "TrainingSignal") -> NDArray[np.float64]:
    smallest_steps = np.full(len(signal.layout.channels), np.inf)
    for segment in signal.segments:
        steps = np.abs(np.diff(segment, axis=0))
        smallest_steps = np.minimum(smallest_steps, steps.min(axis=0, where=steps > 0, initial=np.inf))
    return np.where(np.isfinite(smallest_steps), _SWING_STEPS * smallest_steps, 0)


def fit_limits(signal: "TrainingSignal", used: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Limits with a margin around a signal that has no fault. A hard gesture that clipped may clip again."""
    layout, limits = signal.layout, default_limits(len(used))
    limits[quality.LEAST_SWING] = _least_swings(signal)
    measures = measures_of(signal.with_every_window())
    peaks = np.quantile(measures, 0.999, axis=0)
    levels = measures[:, quality.LEVEL]
    # A shifted electrode may see its neighbour's muscle, so no channel is held below the typical one.
    limits[quality.LEVEL] = _LOUD_MARGIN * np.maximum(peaks[quality.LEVEL], np.median(peaks[quality.LEVEL]))
    limits[quality.CLIPPED] = 1.5 * peaks[quality.CLIPPED] + LEAST_CLIPPED_SHARE
    for mains in (quality.MAINS_50, quality.MAINS_60):
        limits[mains] = np.maximum(3 * peaks[mains], 2 * np.median(levels, axis=0))
    # A channel that freezes must be caught before it has filled enough of the window to mislead the model.
    least_still = max(_LEAST_STILL_S * layout.rate_hz, _LEAST_STILL_SAMPLES)
    limits[quality.STILL] = 3 * np.quantile(measures[:, quality.STILL], 0.995, axis=0) + least_still
    least = np.maximum(np.quantile(levels, 0.01, axis=0) / _QUIET_MARGIN, limits[quality.LOW_LEVEL])
    limits[quality.LOW_LEVEL] = least * used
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


class QualityCheck:
    """The quality kernel of one program, and the meaning of its flags."""

    def __init__(
        self,
        space: Workspace,
        layout: Layout,
        limits: NDArray[np.float32],
        mains_gains: Sequence[float] = (1, 1),
    ) -> None:
        self._space, self._rate_hz, self._limits = space, layout.rate_hz, limits
        self._mains_gains = np.array(mains_gains)[:, None]
        self._channels = channels = len(layout.channels)
        self.span = span_of(layout)
        self._measures, self._pinned_measures = space.backend.shared(
            (space.max_hops, quality.MEASURES, channels), np.float32
        )
        self._flags, self._pinned_flags = space.backend.shared((space.max_hops, channels), np.uint8)
        # Comparing bytes takes a tenth of the time of NumPy's any(), and it is done in every hop.
        self._flag_rows = [row.data for row in self._flags]
        self._no_flags = bytes(channels)

    def bind(self, source: Array) -> Step:
        """The step that judges the ring of raw samples."""
        outputs = (self._pinned_measures, self._pinned_flags)
        return quality.bind(self._space, self.span, self._rate_hz, self._limits, source, *outputs)

    def is_clear(self, feeder: Feeder, hops: int, first_end: int) -> bool:
        """Whether no window of the latest launch can have a fault. The first ends before `first_end`."""
        return feeder.invalid_until <= first_end - self.span and not self._flags[:hops].any()

    def faults(self, feeder: Feeder, index: int, end: int) -> Sequence[Fault]:
        """The faults in window `index` of the latest launch, which ends before the feeder's sample `end`."""
        has_invalid = feeder.invalid_until > end - self.span
        if not has_invalid and self._flag_rows[index].tobytes() == self._no_flags:
            return ()
        invalid = np.zeros(self._channels, bool)
        if has_invalid:
            invalid = feeder.invalid_share(end - self.span, end) > _MOST_INVALID_SHARE
            invalid &= self._limits[quality.LOW_LEVEL] > 0
        flags, measures = self._flags[index], self._measures[index]
        mains = slice(quality.MAINS_50, quality.MAINS_60 + 1)
        mains_passes = np.any(measures[mains] * self._mains_gains > self._limits[mains], axis=0)
        faults = []
        for channel in np.flatnonzero(invalid | (flags > 0)).tolist():
            bits = int(flags[channel])
            loud = bool(bits >> quality.LEVEL & 1)
            if invalid[channel]:
                faults.append(Fault(channel, "invalid", True))
            elif bits >> quality.LOW_LEVEL & 1:
                faults.append(
                    Fault(channel, "too_small" if measures[quality.LEVEL, channel] else "flat", True)
                )
            elif bits >> quality.CLIPPED & 1:
                faults.append(Fault(channel, "clipped", True))
            elif bits >> quality.STILL & 1:
                faults.append(Fault(channel, "flat", True))
            elif bits >> quality.MAINS_50 & 3:
                faults.append(Fault(channel, "mains", loud or bool(mains_passes[channel])))
            else:
                faults.append(Fault(channel, "too_large", True))
        return faults

    @property
    def levels(self) -> NDArray[np.float32]:
        """Each channel's level in a live decoder's latest window."""
        return np.asarray(self._measures[0, quality.LEVEL])

    def level_over_quiet(self) -> float:
        """The typical channel's level in the latest window, over its quietest in training."""
        quiet = self._limits[quality.LOW_LEVEL] * _QUIET_MARGIN
        used = quiet > 0
        return float(np.median(self._measures[0, quality.LEVEL, used] / quiet[used])) if used.any() else 1.0
