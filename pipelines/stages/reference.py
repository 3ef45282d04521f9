"""Re-referencing."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nervelane.kernels import project
from nervelane.kernels.backend import Array, Step
from nervelane.kernels.workspace import Workspace
from nervelane.pipelines.channels.names import key
from nervelane.pipelines.settings import Text, listed
from nervelane.pipelines.stages.base import Layout, Learned, SignalStage


def columns_of(wanted: tuple[str, ...], layout: Layout) -> list[int]:
    """The columns of channels that a stage names. Raises `ValueError` for one that is missing."""
    places = {key(name): column for column, name in enumerate(layout.channels)}
    if missing := [name for name in wanted if key(name) not in places]:
        raise ValueError(f"there is no channel {listed(missing)} among {listed(layout.channels)}")
    return sorted({places[key(name)] for name in wanted})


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
        return list(range(len(layout.channels))) if self.to == "average" else columns_of(self.to, layout)
