"""The window's covariance, in the tangent space at the training data's Riemannian mean."""

from itertools import combinations_with_replacement
from typing import Literal

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import covariance, tangent
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.stages.base import FeatureStage
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

# Neighbouring windows overlap, so a sample of them gives the same mean.
_MOST_FIT_WINDOWS = 1000
_MOST_FIT_VALUES = 1 << 22


class ChannelPairs(FeatureStage):
    """A feature for each entry in the upper triangle of the channels' covariance."""

    sees_labels = False

    def check(self, layout: Layout) -> None:
        if len(layout.channels) > tangent.MOST_CHANNELS:
            raise ValueError(
                f"it takes at most {tangent.MOST_CHANNELS} channels. Choose some with --channels"
            )

    def width(self, layout: Layout) -> int:
        return tangent.width(len(layout.channels))


class TangentSpace(ChannelPairs):
    """channels × (channels + 1) / 2 features that describe how the channels vary together."""

    stage: Literal["tangent_space"] = "tangent_space"
    ridge: float = Field(1e-3, ge=1e-6, le=1)
    """The share of the mean variance added to each channel's. It keeps flat and dependent channels finite."""
    recentre: bool = False
    """In training, give each recording a reference of its own. People and sessions then agree better."""

    def names(self, layout: Layout) -> list[str]:
        pairs = combinations_with_replacement(layout.channels, 2)
        return [f"{one} tangent" if one == other else f"{one} x {other} tangent" for one, other in pairs]

    def shapes(self, layout: Layout) -> Shapes:
        return {"whitener": (np.float64, (len(layout.channels),) * 2)}

    def fit(self, signal: TrainingSignal) -> Learned:
        channels = len(signal.layout.channels)
        thinned = signal.thinned(min(_MOST_FIT_WINDOWS, _MOST_FIT_VALUES // channels**2))
        covariances = thinned.per_window(covariance.bind, (channels, channels), np.float64)
        return {"whitener": tangent.fit_whitener(signal.backend, covariances, self.ridge)}

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        values = np.linalg.svd(learned["whitener"], compute_uv=False)
        if not 1e-15 < values[-1] <= values[0] < 1e15:
            raise ValueError("the reference covariance is singular")

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        covariances = space.rows(*learned["whitener"].shape, dtype=np.float64)
        project = tangent.bind(space.backend, learned["whitener"], self.ridge, covariances, features, column)
        return in_order([covariance.bind(space, source, covariances), project])
