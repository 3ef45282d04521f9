"""The firings of single motor units in high-density EMG, and their smoothed rates."""

import itertools
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from nervelane.kernels.backends import Array, Backend, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.learners.separation import REACH_S, Grid
from nervelane.kernels.ops import linear
from nervelane.kernels.ops.firings import Separator
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.pipelines.channels import grids
from nervelane.pipelines.common.arrays import Learned, Shapes, check_sizes
from nervelane.pipelines.common.controls import Control
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.limits import MOST_CLASSES
from nervelane.pipelines.stages.base import FeatureStage, Regressor
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

TOP_RATE_HZ = 1 / REACH_S
LEAST_S = 5.0
LEVEL_S = 0.25
"""The muscle's level is its RMS over so long."""

_LEAST_RATE_HZ, _LEAST_CHANNELS, _LEAST_WINDOW_S = 1000, 4, 0.2
_ROWS, _LEAST_DELAYS, _MOST_DELAY_S, _SAMPLES_PER_ROW = 2048, 4, 0.0156, 12
_MOST_ROWS = 8192
_MOST_SAMPLES = 1 << 18


class MotorUnits(FeatureStage):
    """Splits the signal into motor units. A feature is one's firing rate in Hz, smoothed over the window."""

    stage: Literal["motor_units"] = "motor_units"
    grids: (
        Annotated[tuple[Annotated[int, Field(ge=_LEAST_CHANNELS)], ...], Field(min_length=1, max_length=64)]
        | None
    ) = None
    """How many channels each grid has, in their order. By default, as their names show, or else one grid."""
    delays: int | None = Field(None, ge=1, le=64)
    """How many of the latest samples a unit's filter reads. By default, so many that it has 2,048 weights."""
    starts: int = Field(128, ge=1, le=1024)
    """How many are tried at once, in each round and for each grid."""
    rounds: int = Field(4, ge=1, le=64)
    least_silhouette: float = Field(0.88, ge=0.5, le=1)
    """A unit whose firings stand out less is dropped."""
    most_units: int = Field(MOST_CLASSES, ge=1, le=MOST_CLASSES)
    """The count of features. Those beyond the units that were found are 0."""

    def spans(self, channels: Sequence[str]) -> list[slice]:
        """Each grid's channels."""
        edges = itertools.accumulate(self.grids or grids.sizes_of(channels), initial=0)
        return list(itertools.starmap(slice, itertools.pairwise(edges)))

    def check(self, layout: Layout) -> None:
        sizes = [span.stop - span.start for span in self.spans(layout.channels)]
        if sum(sizes) != len(layout.channels):
            raise ValueError(
                f"the grids have {sum(sizes)} channels, but the signal has {len(layout.channels)}"
            )
        if layout.rate_hz < _LEAST_RATE_HZ or min(sizes) < _LEAST_CHANNELS:
            raise ValueError(
                f"motor units need high-density EMG, with {_LEAST_CHANNELS} channels or more at "
                f"{_LEAST_RATE_HZ} Hz or more, but this is {min(sizes)} at {layout.rate_hz:g} Hz"
            )
        if max(sizes) * (self.delays or _LEAST_DELAYS) > _MOST_ROWS:
            raise ValueError(
                f"delays times a grid's channels is over {_MOST_ROWS}. Give the sizes of the grids"
            )
        if layout.window < max(_LEAST_WINDOW_S * layout.rate_hz, layout.hop + 2 * reach_of(layout)):
            raise ValueError("the window must be 200 ms or more, and 20 ms longer than the hop")

    def names(self, layout: Layout) -> list[str]:
        return [f"{name} rate" for name in unit_names(self.most_units)]

    def shapes(self, layout: Layout) -> Shapes:
        channels = len(layout.channels)
        return {
            **dict.fromkeys(("filters", "shapes"), (np.float32, ("units", "delays", channels))),
            **dict.fromkeys(("lags", "grids"), (np.int32, ("units",))),
            **dict.fromkeys(("silhouettes", "pulse_to_noise_db", "levels"), (np.float32, ("units",))),
            "left_out": (np.bool_, (channels,)),
            "places": (np.int32, (channels, 2)),
            **{
                f"covariances{number}": (np.float64, ("delays", *[span.stop - span.start] * 2))
                for number, span in enumerate(self.spans(layout.channels))
            },
        }

    def fit(self, signal: TrainingSignal, progress: Callable[[float], None] = lambda share: None) -> Learned:
        layout, spans = signal.layout, self.spans(signal.layout.channels)
        whole = liveliest(signal.segments, layout.rate_hz)
        if len(whole) < LEAST_S * layout.rate_hz:
            raise TrainingError(
                f"There is {len(whole) / layout.rate_hz:.1f} s of sound signal, and motor units need "
                f"{LEAST_S:g} s or more. Record a steady contraction of about 30 s."
            )
        rows = min(_ROWS, len(whole) // _SAMPLES_PER_ROW) // max(span.stop - span.start for span in spans)
        delays = self.delays or min(max(rows, _LEAST_DELAYS), round(_MOST_DELAY_S * layout.rate_hz), 64)
        learned: dict[str, Any] = {
            "left_out": np.zeros(whole.shape[1], bool),
            "places": np.zeros((whole.shape[1], 2), np.int32),
        }
        parts = []
        for number, span in enumerate(spans):
            likeness = grids.likeness_of(whole[:: max(len(whole) >> 13, 1), span].copy())
            learned["left_out"][span] = left_out = grids.without_contact(likeness)
            learned["places"][span] = grids.places_of(likeness)
            own = whole[:, span] * ~left_out if left_out.any() else whole[:, span]
            grid = Grid(signal.backend, own, layout.rate_hz, delays)
            learned[f"covariances{number}"] = grid.covariances
            told = map(progress, (number + np.arange(self.rounds) / self.rounds) / len(spans))
            if (fit := grid.search(self.starts, told, self.least_silhouette, signal.seed)) is None:
                continue
            units, levels = grid.units(fit), levels_of(own, layout.rate_hz)
            wide = ((0, 0), (0, 0), (span.start, whole.shape[1] - span.stop))
            block = round(LEVEL_S * layout.rate_hz)
            parts.append(
                {
                    "filters": np.pad(units.filters, wide),
                    "shapes": np.pad(units.shapes, wide),
                    "lags": units.lags,
                    "grids": np.full(len(units.lags), number, np.int32),
                    "silhouettes": units.silhouettes,
                    "pulse_to_noise_db": units.pulse_to_noise_db,
                    "levels": np.array(
                        [np.quantile(levels[at // block], 0.1) for at in units.firings], np.float32
                    ),
                }
            )
        if not parts:
            raise TrainingError(
                f"No motor unit stands out with a silhouette of {self.least_silhouette:g}. Record a "
                "steady, light contraction of about 30 s, with electrodes at most 10 mm apart."
            )
        found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        best = np.argsort(-found["silhouettes"], kind="stable")[: self.most_units]
        order = best[np.lexsort((found["levels"][best], found["grids"][best]))]
        return learned | {name: array[order] for name, array in found.items()}

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        units, delays, _ = learned["filters"].shape
        if not (1 <= units <= self.most_units and 1 <= delays <= 64):
            raise ValueError("it needs 1 to 64 delays, and 1 to most_units units")
        if np.abs(learned["lags"]).max() > reach_of(layout):
            raise ValueError("a unit's lag is too long")
        if learned["grids"].min() < 0 or learned["grids"].max() >= len(self.spans(layout.channels)):
            raise ValueError("a unit is of no grid")
        check_sizes({"filters": learned["filters"]}, 1e15)

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        return self.separator(space, layout, learned, source, features, column).step

    def separator(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Separator:
        """The step, with its firings and the means to change its filters."""
        reach = reach_of(layout)
        taper = np.hanning(layout.window - 2 * reach + 2)[1:-1]
        return Separator(
            space, learned["filters"], reach, taper * layout.rate_hz / taper.sum(), source, features, column
        )

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        facts = (learned[name].tolist() for name in ("grids", "silhouettes", "pulse_to_noise_db"))
        return {
            "units": [
                {
                    "name": name,
                    "grid": grid,
                    "silhouette": round(silhouette, 3),
                    "pulse_to_noise_db": round(ratio, 1),
                }
                for name, grid, silhouette, ratio in zip(
                    unit_names(len(learned["lags"])), *facts, strict=True
                )
            ],
            "grids": [span.stop - span.start for span in self.spans(layout.channels)],
            "places": learned["places"].tolist(),
            "delays": learned["filters"].shape[1],
            "left_out": list(itertools.compress(layout.channels, learned["left_out"])),
        }


class FiringRates(Regressor):
    """Makes each motor unit's rate a control, as it is. It learns nothing."""

    stage: Literal["firing_rates"] = "firing_rates"

    def shapes(self, width: int, outputs: int) -> Shapes:
        if width != outputs:
            raise ValueError("it needs a control for each unit")
        return {}

    def check_features(self, stages: Sequence[FeatureStage]) -> None:
        if len(stages) != 1 or not isinstance(stages[0], MotorUnits):
            raise ValueError("it needs the feature stage motor_units, and no other")

    def fit(self, backend: Backend, data: TrainingRows, seed: int) -> Learned:
        return {}

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        units = features.shape[1]
        return linear.bind(
            backend, np.eye(units) / TOP_RATE_HZ, np.zeros(units), features, scores, softmax=False
        )


def unit_names(count: int) -> list[str]:
    """Within a grid, the units that a weaker effort recruits come first."""
    return [f"MU{number + 1}" for number in range(count)]


def rate_controls(count: int) -> tuple[Control, ...]:
    """Those of `firing_rates`."""
    return tuple(Control(name=name, kind="velocity", range=(0, TOP_RATE_HZ)) for name in unit_names(count))


def reach_of(layout: Layout) -> int:
    """`REACH_S` in samples."""
    return round(REACH_S * layout.rate_hz)


def levels_of(signal: NDArray[np.float32], rate_hz: float) -> NDArray[np.float64]:
    """The RMS of all channels in each `LEVEL_S`."""
    starts = np.arange(0, len(signal), round(LEVEL_S * rate_hz))
    sums = np.add.reduceat(np.einsum("tc,tc->t", signal, signal), starts, dtype=np.float64)
    return np.asarray(np.sqrt(sums / np.diff(starts, append=len(signal)) / signal.shape[1]))


def liveliest(segments: Sequence[NDArray[np.float32]], rate_hz: float) -> NDArray[np.float32]:
    """The segments in one piece. Of a very long signal, the seconds in which the muscle works hardest."""
    if sum(map(len, segments)) > _MOST_SAMPLES:
        size = round(rate_hz)
        pieces = [each[at : at + size] for each in segments for at in range(0, len(each), size)]
        strongest = np.argsort([-np.median(levels_of(piece, rate_hz)) for piece in pieces], kind="stable")
        segments = [
            pieces[number] for number in np.sort(strongest[: max(_MOST_SAMPLES // size, round(LEAST_S) + 1)])
        ]
    return segments[0] if len(segments) == 1 else np.concatenate(segments)
