"""Finds heartbeats, and describes each."""

from typing import Literal

import numpy as np

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import beats, iir
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.common.controls import Control
from nervelane.pipelines.stages.base import FeatureStage
from nervelane.pipelines.stages.filter import Filter, check_sections
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

HEART_RATE = Control(name="heart_rate", kind="measure", range=(0, 400))

_QRS_BAND = Filter(highpass_hz=8, lowpass_hz=28, order=2)
_LEAST_RATE_HZ, _MOST_HOP_S = 100, 0.08


class Beats(FeatureStage):
    """A beat's shape and the intervals around it, against the person's own recent beats."""

    stage: Literal["beats"] = "beats"

    def check(self, layout: Layout) -> None:
        if len(layout.channels) != 1:
            raise ValueError("it takes one lead. Name that with --channels")
        if layout.rate_hz < _LEAST_RATE_HZ or layout.hop > _MOST_HOP_S * layout.rate_hz:
            raise ValueError(
                f"it needs {_LEAST_RATE_HZ} Hz or more, and a hop of at most {1000 * _MOST_HOP_S:g} ms"
            )

    def names(self, layout: Layout) -> list[str]:
        return list(beats.NAMES)

    def shapes(self, layout: Layout) -> Shapes:
        return _QRS_BAND.shapes(layout)

    def fit(self, signal: TrainingSignal) -> Learned:
        return _QRS_BAND.fit(signal)

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        check_sections(learned["sos"])

    def bind(
        self,
        space: Workspace,
        layout: Layout,
        learned: Learned,
        source: Array,
        features: Array,
        column: int,
        told: Array = None,
    ) -> Step:
        """`told` gets each hop's beat. See `kernels.ops.beats`."""
        band, told = space.ring(1), space.rows(2, dtype=np.float32) if told is None else told
        finding = beats.bind(space, layout.rate_hz, source, band, features, column, told)
        return in_order([iir.bind(space, learned["sos"], source, band), finding])
