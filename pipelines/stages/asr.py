"""Artifact subspace reconstruction, for the bursts that have no fixed map and so escape ICA."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import bursts, iir
from nervelane.pipelines.artifacts import baseline
from nervelane.pipelines.artifacts.fit import LEAST_RATE_HZ
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.stages.base import SignalStage
from nervelane.pipelines.stages.filter import check_after_highpass, check_sections
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

_UPDATES_PER_WINDOW = 10
_ADVISED_S = 30.0


class Asr(SignalStage):
    """Rebuilds the principal directions that are far stronger than in training's quiet signal."""

    cleans = True

    stage: Literal["asr"] = "asr"
    cutoff: float = Field(20, ge=1, le=1000)
    """In standard deviations of a direction's level. Lower removes more."""
    window_ms: float = Field(500, ge=100, le=2000)
    """How much signal a burst is looked for in. It is cut to the recipe's window."""
    delay_ms: float = Field(100, ge=0, le=1000)
    """How long the signal is held back, so that the start of a burst is caught too."""
    most_directions: int = Field(8, ge=1, le=bursts.MOST_DIRECTIONS)
    """And never more than two thirds of the channels."""

    def check(self, layout: Layout) -> None:
        if not 2 <= len(layout.channels) <= bursts.MOST_CHANNELS:
            raise ValueError(f"it needs 2 to {bursts.MOST_CHANNELS} channels")
        if layout.rate_hz < LEAST_RATE_HZ:
            raise ValueError(f"it needs a rate of {LEAST_RATE_HZ:g} Hz or more")
        if self.delay_samples(layout) > self.timing(layout).window:
            raise ValueError("delay_ms must not exceed its own window_ms, or the recipe's")

    def check_place(self, earlier: Sequence[SignalStage], *, in_branch: bool) -> None:
        check_after_highpass(earlier, in_branch=in_branch)

    def timing(self, layout: Layout) -> bursts.Timing:
        """The settings in samples."""
        window = min(round(self.window_ms * layout.rate_hz / 1000), layout.window)
        return bursts.Timing(window, max(window // _UPDATES_PER_WINDOW, 1), self.delay_samples(layout))

    def delay_samples(self, layout: Layout) -> int:
        return round(self.delay_ms * layout.rate_hz / 1000)

    def reach_samples(self, layout: Layout) -> int:
        timing = self.timing(layout)
        return max(timing.window + 2 * timing.step, timing.delay)

    def shapes(self, layout: Layout) -> Shapes:
        square = (np.float64, (len(layout.channels),) * 2)
        return {
            "sos": (np.float64, (1, 6)),
            "limits": square,
            "precision": square,
            "quiet_s": (np.float64, (1,)),
        }

    def fit(self, signal: TrainingSignal) -> Learned:
        rate_hz, window = signal.layout.rate_hz, self.timing(signal.layout).window
        sos = baseline.weighting(rate_hz)
        weighted = signal.through(lambda space, source, target: iir.bind(space, sos, source, target))
        limits, precision, quiet = baseline.calibrate(weighted.segments, window, self.cutoff)
        return {"sos": sos, "limits": limits, "precision": precision, "quiet_s": np.array([quiet / rate_hz])}

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        check_sections(learned["sos"])

    def bind(self, space: Workspace, layout: Layout, learned: Learned, source: Array, target: Array) -> Step:
        channels = len(layout.channels)
        weighted, directions = space.ring(channels), min(self.most_directions, 2 * channels // 3)
        tables, rings = (learned["limits"], learned["precision"]), (source, weighted, target)
        rebuild = bursts.bind(space, self.timing(layout), directions, *tables, rings)
        return in_order([iir.bind(space, learned["sos"], source, weighted), rebuild])

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        quiet_s = round(float(learned["quiet_s"][0]), 1)
        facts = {"delay_ms": 1000 * self.delay_samples(layout) / layout.rate_hz, "quiet_s": quiet_s}
        warning = f"ASR found {quiet_s:g} s of quiet signal, and should have {_ADVISED_S:g}. Record more."
        return {**facts, "warning": warning} if quiet_s < _ADVISED_S else facts
