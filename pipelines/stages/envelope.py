"""The Bayesian envelope."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import envelope
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.stages.base import FeatureStage
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

_MOST_FIT_WINDOWS = 2000
_TOP_QUANTILE = 0.99
_HEADROOM = 1.25
_LEAST_TOP = 1e-6


class BayesianEnvelope(FeatureStage):
    """Each channel's amplitude at the window's end: steady while the effort is, and quick after a step."""

    stage: Literal["bayesian_envelope"] = "bayesian_envelope"
    levels: int = Field(64, ge=2, le=envelope.MOST_LEVELS)
    """The amplitudes that it can give, evenly spread up to a little over the strongest in training."""
    drift_per_s: float = Field(10.0, ge=0, le=1e4)
    """How often the amplitude is expected to move a level up, and as often down."""
    jumps_per_s: float = Field(0.01, ge=1e-30, le=100)
    """How often it is expected to jump. With more, the envelope is quicker and less steady."""
    distribution: Literal["laplace", "gauss"] = "laplace"
    """Of the samples. The amplitude is their MAV with `laplace`, and their RMS with `gauss`."""

    def names(self, layout: Layout) -> list[str]:
        return [f"{channel} envelope" for channel in layout.channels]

    def shapes(self, layout: Layout) -> Shapes:
        return {"tops": (np.float64, (len(layout.channels),))}

    def fit(self, signal: TrainingSignal) -> Learned:
        windows = signal.thinned(_MOST_FIT_WINDOWS).windows()
        sizes = [np.sqrt(np.mean(np.square(window, dtype=np.float64), axis=0)) for window in windows]
        return {"tops": np.maximum(_HEADROOM * np.quantile(sizes, _TOP_QUANTILE, axis=0), _LEAST_TOP)}

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        if not np.all((learned["tops"] >= _LEAST_TOP) & (learned["tops"] < 1e30)):
            raise ValueError("a channel's top amplitude is out of range")

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        # The chances of at least one move in a sample, which stay chances at any rate.
        drift = -math.expm1(-2 * self.drift_per_s / layout.rate_hz) / 2
        jump = -math.expm1(-self.jumps_per_s / layout.rate_hz)
        belief = envelope.Belief(self.levels, drift, jump, self.distribution == "gauss")
        return envelope.bind(space, belief, learned["tops"], source, features, column)
