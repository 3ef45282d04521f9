"""Only some of another stage's features."""

from typing import Annotated, Literal

from pydantic import Field

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import gather
from nervelane.pipelines.channels.names import key
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.limits import MOST_FEATURES
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.stages.band_power import BandPower
from nervelane.pipelines.stages.base import FeatureStage
from nervelane.pipelines.stages.emg_features import EmgFeatures
from nervelane.pipelines.stages.hudgins import Hudgins
from nervelane.pipelines.stages.layout import Layout

Pickable = Hudgins | EmgFeatures | BandPower
"""Stages that learn nothing. Phasors apart, their row is (kinds, channels), each from one channel alone."""


class Pick(FeatureStage):
    """The named features of another stage."""

    stage: Literal["pick"] = "pick"
    of: Annotated[Pickable, Field(discriminator="stage")]
    keep: tuple[Annotated[str, Field(max_length=512)], ...] = Field(min_length=1, max_length=MOST_FEATURES)
    """Such as `EMG3 MAV` or `C3 log power 8-14 Hz`."""

    def check(self, layout: Layout) -> None:
        self.of.check(layout)
        if len(set(self._columns(layout))) < len(self.keep):
            raise ValueError("a feature is named twice")

    def width(self, layout: Layout) -> int:
        return len(self.keep)

    def names(self, layout: Layout) -> list[str]:
        names = self.of.names(layout)
        return [names[column] for column in self._columns(layout)]

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        rows = space.rows(self.of.width(layout))
        picking = gather.bind(space.backend, self._columns(layout), rows, features, column)
        return in_order([self.of.bind(space, layout, learned, source, rows, 0), picking])

    def _columns(self, layout: Layout) -> list[int]:
        names = self.of.names(layout)
        places = {_plain(name): column for column, name in enumerate(names)}
        if missing := [name for name in self.keep if _plain(name) not in places]:
            raise ValueError(f"there is no feature {listed(missing)} among {listed(names)}")
        return [places[_plain(name)] for name in self.keep]


def _plain(name: str) -> str:
    """Word by word, since a channel's padding dots stand in the middle of its features' names."""
    return "".join(map(key, name.split()))
