"""Re-referencing."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import project
from nervelane.pipelines.channels.names import columns_of
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.settings import Text
from nervelane.pipelines.stages.base import SignalStage
from nervelane.pipelines.stages.layout import Layout


class Reference(SignalStage):
    """Subtracts the mean of all channels, or of the named ones, from every channel."""

    stage: Literal["reference"] = "reference"
    to: Literal["average"] | Annotated[tuple[Text, ...], Field(min_length=1)] = "average"

    def check(self, layout: Layout) -> None:
        if len(layout.channels) == 1:
            raise ValueError("re-referencing a single channel leaves no signal")
        self._columns(layout)

    def bind(self, space: Workspace, layout: Layout, learned: Learned, source: Array, target: Array) -> Step:
        columns = self._columns(layout)
        matrix = np.eye(len(layout.channels))
        matrix[:, columns] -= 1 / len(columns)
        return project.bind(space, matrix, source, target)

    def _columns(self, layout: Layout) -> list[int]:
        if self.to == "average":
            return list(range(len(layout.channels)))
        return columns_of(self.to, layout.channels)
