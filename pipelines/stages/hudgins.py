"""Hudgins' time-domain features."""

from typing import Literal

from pydantic import Field

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import hudgins
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.stages.base import FeatureStage
from nervelane.pipelines.stages.layout import Layout


class Hudgins(FeatureStage):
    """Mean absolute value, zero crossings, slope sign changes and waveform length of each channel."""

    stage: Literal["hudgins"] = "hudgins"
    threshold: float = Field(0.0, ge=0, le=1e12)
    """The least step, in the signal's unit, for a zero crossing or a change of slope to count."""
    log: bool = False
    """Take the logarithm of the two amplitudes, which suits linear classifiers."""

    def names(self, layout: Layout) -> list[str]:
        kinds = [f"log {kind}" if self.log and kind in ("MAV", "WL") else kind for kind in hudgins.NAMES]
        return [f"{channel} {kind}" for kind in kinds for channel in layout.channels]

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        return hudgins.bind(space, source, features, column, self.threshold, self.log)
