"""Log power in frequency bands."""

from typing import Literal

from pydantic import Field, NonNegativeFloat

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import band_power
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.stages.base import FeatureStage
from nervelane.pipelines.stages.layout import Layout

_MOST_PRODUCTS = 1 << 32


class BandPower(FeatureStage):
    """The logarithm of each channel's power in each band."""

    stage: Literal["band_power"] = "band_power"
    bands_hz: tuple[tuple[NonNegativeFloat, NonNegativeFloat], ...] = Field(min_length=1, max_length=64)
    """Pairs of edges. A band includes its lower edge and not its upper one."""

    def check(self, layout: Layout) -> None:
        for low_hz, high_hz in self.bands_hz:
            if not low_hz < high_hz <= layout.rate_hz / 2:
                raise ValueError(
                    f"the band {low_hz:g}-{high_hz:g} Hz must rise, "
                    f"and end by half the rate of {layout.rate_hz:g} Hz"
                )
        bins = self._bins(layout)
        if not all(bins):
            raise ValueError(
                f"a band is narrower than the window's resolution of {layout.rate_hz / layout.window:g} Hz. "
                "Widen the band, or lengthen the window"
            )
        if sum(map(len, bins)) * layout.window * len(layout.channels) > _MOST_PRODUCTS:
            raise ValueError("these bands are too much work for one hop. Narrow them, or shorten the window")

    def width(self, layout: Layout) -> int:
        return len(self.bands_hz) * len(layout.channels)

    def names(self, layout: Layout) -> list[str]:
        return [
            f"{channel} log power {low_hz:g}-{high_hz:g} Hz"
            for low_hz, high_hz in self.bands_hz
            for channel in layout.channels
        ]

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        return band_power.bind(space, self._bins(layout), source, features, column)

    def _bins(self, layout: Layout) -> list[range]:
        return [band_power.bin_range(low, high, layout.rate_hz, layout.window) for low, high in self.bands_hz]
