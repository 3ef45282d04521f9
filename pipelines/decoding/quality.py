"""The check of signal quality beside each hop, and the faults that it finds."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import quality
from nervelane.kernels.ops.intake.feeder import Feeder
from nervelane.pipelines.models.quality import QUIET_MARGIN, span_of
from nervelane.pipelines.stages.layout import Layout

Problem: TypeAlias = Literal["invalid", "flat", "too_small", "clipped", "mains", "too_large"]

_MOST_INVALID_SHARE = 0.2


class Fault(NamedTuple):
    """What is wrong with one channel."""

    channel: int
    problem: Problem
    matters: bool
    """False for mains that the model's filters remove, and for a channel that it doesn't use."""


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
        if end < self.span:
            return ()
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
        quiet = self._limits[quality.LOW_LEVEL] * QUIET_MARGIN
        used = quiet > 0
        return float(np.median(self._measures[0, quality.LEVEL, used] / quiet[used])) if used.any() else 1.0
