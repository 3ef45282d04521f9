"""How much a window looks like each class's evoked response."""

from itertools import combinations_with_replacement
from typing import Literal

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import covariance, project, tangent
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.stages.base import FeatureStage
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

_RANK_TOLERANCE = 1e-7
_MOST_FIT_WINDOWS = 1000


class Xdawn(FeatureStage):
    """xDAWN covariances (Barachant, 2014), in the tangent space.

    Spatial filters bring out the mean response of each class. The covariance is of those responses and the
    filtered window together.
    """

    stage: Literal["xdawn"] = "xdawn"
    filters: int = Field(3, ge=1, le=16)
    """For each class, and at most one for each channel."""
    classes: int = Field(2, ge=1, le=8)
    """How many classes have a response of their own. The rarest come first."""
    ridge: float = Field(1e-3, ge=1e-6, le=1)
    """As in `tangent_space`."""

    def check(self, layout: Layout) -> None:
        if 2 * self._count(layout) > tangent.MOST_CHANNELS:
            raise ValueError(f"filters times classes must be at most {tangent.MOST_CHANNELS // 2}")

    def names(self, layout: Layout) -> list[str]:
        rows = [f"{kind} {n}" for kind in ("response", "filter") for n in range(1, self._count(layout) + 1)]
        return [f"{one} x {other} xDAWN" for one, other in combinations_with_replacement(rows, 2)]

    def shapes(self, layout: Layout) -> Shapes:
        count = self._count(layout)
        return {
            "filters": (np.float64, (count, len(layout.channels))),
            "responses": (np.float32, (layout.window, count)),
            "whitener": (np.float64, (2 * count, 2 * count)),
        }

    def fit(self, signal: TrainingSignal) -> Learned:
        layout, labels = signal.layout, signal.window_labels()
        if len(signal.classes) < self.classes:
            raise TrainingError(
                f"xdawn is set for {self.classes} classes, and there are {len(signal.classes)}."
            )
        sums = np.zeros((len(signal.classes), layout.window, len(layout.channels)))
        spread = np.zeros((len(layout.channels), len(layout.channels)))
        for label, window in zip(labels, signal.windows(), strict=True):
            centred = window - window.mean(axis=0, dtype=np.float64)
            sums[label] += centred
            spread += centred.T @ centred / (layout.window * len(labels))
        variances, axes = np.linalg.eigh(spread)
        kept = variances > _RANK_TOLERANCE * variances[-1]
        whitener = axes * kept / np.sqrt(np.where(kept, variances, 1))
        each = self._count(layout) // self.classes
        filters, responses = [], []
        for label in np.argsort(np.bincount(labels), kind="stable")[: self.classes]:
            _, directions = np.linalg.eigh((sums[label] @ whitener).T @ (sums[label] @ whitener))
            own = directions[:, : -each - 1 : -1]
            filters.append((whitener @ own).T)
            response = sums[label] @ filters[-1].T
            # A mean is far smaller than one window, and the ridge would otherwise drown it.
            sizes = response.std(axis=0)
            responses.append(response / np.maximum(sizes, 1e-30) * (sizes > 1e-9))
        learned = {"filters": np.vstack(filters), "responses": np.hstack(responses).astype(np.float32)}
        covariances = signal.thinned(_MOST_FIT_WINDOWS).per_window(
            lambda space, source, rows: _bind_covariance(space, learned, source, rows),
            (2 * self._count(layout),) * 2,
            np.float64,
        )
        return {**learned, "whitener": tangent.fit_whitener(signal.backend, covariances, self.ridge)}

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        values = np.linalg.svd(learned["whitener"], compute_uv=False)
        if not 1e-15 < values[-1] <= values[0] < 1e15 or np.abs(learned["filters"]).max() > 1e15:
            raise ValueError("its filters or its reference covariance are implausible")

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        whitener = learned["whitener"]
        covariances = space.rows(*whitener.shape, dtype=np.float64)
        logarithm = tangent.bind(space.backend, whitener, self.ridge, covariances, features, column)
        return in_order([_bind_covariance(space, learned, source, covariances), logarithm])

    def _count(self, layout: Layout) -> int:
        return self.classes * min(self.filters, len(layout.channels))


def _bind_covariance(space: Workspace, learned: Learned, source: Array, covariances: Array) -> Step:
    filtered = space.ring(len(learned["filters"]))
    joint = covariance.bind(space, filtered, covariances, learned["responses"])
    return in_order([project.bind(space, learned["filters"], source, filtered), joint])
