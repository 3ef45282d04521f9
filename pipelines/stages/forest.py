"""A single decision tree, and forests."""

import math
from typing import Literal

from pydantic import Field

from nervelane.kernels.ops.growth import Grown, Growth, grow_forest
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.grown import Count, Depth, GrownTrees


class _Averaged(GrownTrees):
    max_depth: Depth | None = None
    min_leaf_windows: int = Field(1, ge=1, le=1_000_000)
    """The fewest training windows in a leaf."""

    def _grow(self, examples: Examples, cuts: Literal["exact", "best", "random"], trees: int) -> Grown:
        backend, classes, rows = examples.backend, examples.classes, examples.balanced()
        growth = Growth(cuts, self.max_depth, self.min_leaf_windows, math.isqrt(examples.features.shape[1]))
        bootstrap, seed = cuts == "best", examples.seed
        return grow_forest(
            backend, rows, classes=classes, growth=growth, trees=trees, bootstrap=bootstrap, seed=seed
        )


class DecisionTree(_Averaged):
    """One tree, which can be read as rules."""

    stage: Literal["decision_tree"] = "decision_tree"
    max_depth: Depth | None = 6
    min_leaf_windows: int = Field(5, ge=1, le=1_000_000)

    def grow(self, examples: Examples) -> Grown:
        return self._grow(examples, "exact", 1)


class RandomForest(_Averaged):
    """A random forest."""

    stage: Literal["random_forest"] = "random_forest"
    trees: Count = 100

    def grow(self, examples: Examples) -> Grown:
        return self._grow(examples, "best", self.trees)


class ExtraTrees(_Averaged):
    """Extremely randomized trees."""

    stage: Literal["extra_trees"] = "extra_trees"
    trees: Count = 100

    def grow(self, examples: Examples) -> Grown:
        return self._grow(examples, "random", self.trees)
