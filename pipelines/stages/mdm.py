"""The window's covariance, and the class whose Riemannian mean lies nearest to it."""

import functools
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Literal

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Array, Backend, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.learners.probabilities import sharpness
from nervelane.kernels.ops import covariance, gather, linear, mdm, network, tangent
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.stages.base import Classifier, Examples, FeatureStage
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.tangent_space import ChannelPairs

# Neighbouring windows overlap, so a sample of them gives the same mean.
_MOST_CLASS_WINDOWS = 1000
_MOST_CLASS_VALUES = 1 << 22


class Covariance(ChannelPairs):
    """The upper triangle of the covariance between the channels, row by row."""

    stage: Literal["covariance"] = "covariance"

    def names(self, layout: Layout) -> list[str]:
        pairs = combinations_with_replacement(layout.channels, 2)
        return [f"{one} variance" if one == other else f"{one} x {other} covariance" for one, other in pairs]

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        shape = (len(layout.channels),) * 2
        matrices, upper = space.rows(*shape, dtype=np.float64), np.flatnonzero(np.triu(np.ones(shape)))
        fold = gather.bind(space.backend, upper, matrices, features, column)
        return in_order([covariance.bind(space, source, matrices), fold])


class Mdm(Classifier):
    """Minimum distance to the Riemannian mean."""

    stage: Literal["mdm"] = "mdm"
    ridge: float = Field(1e-3, ge=1e-5, le=1)
    """The share of the mean variance added to each channel's. It keeps flat and dependent channels finite."""
    calibrate: bool = True
    """Fit the factor in softmax(-factor × squared distance) to the training windows. Otherwise it is 1."""

    def check_features(self, stages: Sequence[FeatureStage]) -> None:
        if len(stages) != 1 or not isinstance(stages[0], Covariance):
            raise ValueError("the recipe's only feature stage must be {stage: covariance}")

    def shapes(self, width: int, classes: int) -> Shapes:
        size = mdm.size_of(width)
        return {"whiteners": (np.float64, (classes, size, size)), "factor": (np.float64, (1,))}

    def fit(self, examples: Examples) -> Learned:
        backend, size = examples.backend, mdm.size_of(examples.features.shape[1])
        most = min(_MOST_CLASS_WINDOWS, _MOST_CLASS_VALUES // size**2)
        groups = [np.flatnonzero(examples.labels == label) for label in range(examples.classes)]
        parts = [examples.features[group[:: -(-len(group) // most)]] for group in groups]
        matrices = (part[:, mdm.places(size)].astype(np.float64) for part in parts)
        whiteners = np.array([tangent.fit_whitener(backend, each, self.ridge) for each in matrices])
        factor = 1.0
        if self.calibrate:
            measure = functools.partial(mdm.bind, backend, whiteners, self.ridge)
            counts = np.array([*map(len, parts)])
            squares = np.vstack([network.apply(backend, measure, part, len(parts)) for part in parts])
            labels = np.repeat(np.arange(len(parts)), counts)
            factor = sharpness(-squares.astype(np.float64), labels, 1 / counts[labels])
        return {"whiteners": whiteners, "factor": np.array([factor])}

    def check_learned(self, learned: Learned, width: int) -> None:
        values = np.linalg.svd(learned["whiteners"], compute_uv=False)
        if not 1e-15 < values.min() <= values.max() < 1e15 or learned["factor"][0] <= 0:
            raise ValueError("a class's mean is singular, or the factor isn't positive")

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        squares, classes = backend.zeros(scores.shape, np.float32), scores.shape[1]
        weights = -learned["factor"] * np.eye(classes)
        softmax = linear.bind(backend, weights, np.zeros(classes), squares, scores)
        return in_order([mdm.bind(backend, learned["whiteners"], self.ridge, features, squares), softmax])
