"""From a row of features to several continuous values."""

from typing import Literal

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Backend
from nervelane.kernels.learners import boosting
from nervelane.kernels.ops.growth import Growth, TrainingRows, grow_forest
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.stages.base import Regressor
from nervelane.pipelines.stages.grown import Count, Depth, GrownMember
from nervelane.pipelines.stages.linear import LinearMember
from nervelane.pipelines.stages.scaling import spread_of


class Ridge(LinearMember, Regressor):
    """Linear regression on standardised features."""

    stage: Literal["ridge"] = "ridge"
    penalty: float = Field(0.01, ge=1e-9, le=1e6)
    """Added to each feature's variance of 1."""

    def fit(self, backend: Backend, data: TrainingRows, seed: int) -> Learned:
        features = backend.adopt(data.rows).astype(np.float64)
        mean, deviations, varies = spread_of(features)
        scales = varies / np.where(varies, deviations, 1)
        scaled, (count, width) = (features - mean) * scales, features.shape
        values = backend.upload(data.answers - data.answers.mean(axis=0))
        # Whichever of the two equivalent systems is smaller.
        square = scaled.T @ scaled if width <= count else scaled @ scaled.T
        square += backend.upload(count * self.penalty * np.eye(len(square)))
        if width <= count:
            solved = np.linalg.solve(square, scaled.T @ values)
        else:
            solved = scaled.T @ np.linalg.solve(square, values)
        weights = backend.download(solved.T * scales)
        return {"weights": weights, "bias": data.answers.mean(axis=0) - weights @ backend.download(mean)}


class ForestRegressor(GrownMember, Regressor):
    """A random forest or extra trees, in which a node draws a third of the features."""

    stage: Literal["random_forest", "extra_trees"]
    trees: Count = 100
    max_depth: Depth | None = None
    min_leaf_windows: int = Field(5, ge=1, le=1_000_000)

    def fit(self, backend: Backend, data: TrainingRows, seed: int) -> Learned:
        is_random = self.stage == "extra_trees"
        candidates = -(-data.rows.shape[1] // 3)
        growth = Growth("random" if is_random else "best", self.max_depth, self.min_leaf_windows, candidates)
        grown = grow_forest(
            backend, data, classes=None, growth=growth, trees=self.trees, bootstrap=not is_random, seed=seed
        )
        return self._arrays(grown, data.rows)


class BoostingRegressor(GrownMember, Regressor):
    """Gradient-boosted trees, one for each control in each round."""

    stage: Literal["gradient_boosting"] = "gradient_boosting"
    rounds: Count = 100
    learning_rate: float = Field(0.1, gt=0, le=1)
    max_depth: Depth = 4

    def fit(self, backend: Backend, data: TrainingRows, seed: int) -> Learned:
        settings = boosting.Boosting(self.rounds, self.learning_rate, self.max_depth)
        return self._arrays(boosting.fit(backend, data, settings, classes=None).grown, data.rows)
