"""The pattern of amplitudes across the channels, whatever the effort."""

from typing import Literal

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import contrast, hudgins
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.stages.base import FeatureStage
from nervelane.pipelines.stages.layout import Layout

_KINDS = ("MAV", "WL")


class RelativeAmplitude(FeatureStage):
    """Each channel's log MAV and log WL, less their means over the channels."""

    stage: Literal["relative_amplitude"] = "relative_amplitude"

    def names(self, layout: Layout) -> list[str]:
        return [f"{channel} relative {kind}" for kind in _KINDS for channel in layout.channels]

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        channels, kinds = len(layout.channels), [hudgins.NAMES.index(kind) for kind in _KINDS]
        rows = space.rows(len(hudgins.NAMES) * channels)
        centring = contrast.bind(space.backend, kinds, channels, rows, features, column)
        return in_order([hudgins.bind(space, source, rows, 0, threshold=0.0, log=True), centring])
