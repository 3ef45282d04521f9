"""The course of the amplitudes over a window, which tells a brief gesture from other movement."""

from typing import Literal

from pydantic import Field

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import course
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.stages.base import FeatureStage
from nervelane.pipelines.stages.layout import Layout


class Course(FeatureStage):
    """For each part of the window: the channels' relative log MAV, their mean, and that less the whole's."""

    stage: Literal["course"] = "course"
    parts: int = Field(6, ge=2, le=course.MOST_PARTS)
    """Of equal length."""

    def check(self, layout: Layout) -> None:
        if self.parts > layout.window:
            raise ValueError(f"a window of {layout.window} samples has no {self.parts} parts")

    def width(self, layout: Layout) -> int:
        return self.parts * (len(layout.channels) + 2)

    def names(self, layout: Layout) -> list[str]:
        kinds = [*(f"{channel} relative MAV" for channel in layout.channels), "level", "relative level"]
        return [f"{kind} in part {part + 1}" for part in range(self.parts) for kind in kinds]

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        return course.bind(space, self.parts, source, features, column)
