"""Removes eye, heart, muscle and mains artifacts with FastICA. Live, that is one matrix."""

from typing import Any, Literal

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.project import Fader
from nervelane.pipelines.artifacts.components import Components, cleaning_matrix
from nervelane.pipelines.artifacts.excerpt import Excerpt
from nervelane.pipelines.artifacts.fit import LEAST_RATE_HZ, Criteria, Fit
from nervelane.pipelines.channels.names import columns_of
from nervelane.pipelines.common.arrays import Learned, Shapes, check_sizes
from nervelane.pipelines.stages.base import SignalStage
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal


class Ica(Criteria, SignalStage):
    """Subtracts the independent components that are artifacts."""

    cleans = True

    stage: Literal["ica"] = "ica"

    def check(self, layout: Layout) -> None:
        columns_of((*self.eye_channels, *self.heart_channels), layout.channels)
        if layout.rate_hz < LEAST_RATE_HZ:
            raise ValueError(f"it needs a rate of {LEAST_RATE_HZ:g} Hz or more")

    def shapes(self, layout: Layout) -> Shapes:
        return Components.shapes(len(layout.channels))

    def fit(self, signal: TrainingSignal) -> Learned:
        return self.fit_of(signal).components().arrays

    def fit_of(self, signal: TrainingSignal) -> Fit:
        """The signal, ready to be decomposed."""
        excerpt = Excerpt.of_segments(signal.segments, signal.layout.rate_hz)
        return Fit(excerpt, self.sensors(signal.layout.channels), self, signal.backend, signal.seed)

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        if len(learned["removed"]) > len(layout.channels):
            raise ValueError("there are more components than channels")
        check_sizes(learned, 1e15)

    def bind(self, space: Workspace, layout: Layout, learned: Learned, source: Array, target: Array) -> Step:
        return self.fader(space, learned, source, target).step

    def fader(self, space: Workspace, learned: Learned, source: Array, target: Array) -> Fader:
        """The step, with the means to change its matrix."""
        return Fader(space, cleaning_matrix(*Components(**learned).taken), source, target)

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        components = Components(**learned)
        warning = " ".join(components.warnings())
        return components.describe(layout.channels) | ({"warning": warning} if warning else {})
