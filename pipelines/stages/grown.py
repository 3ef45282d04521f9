"""What the classifiers that grow their own trees share."""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from pydantic import Field

from nervelane.kernels.ops.growth import Grown
from nervelane.kernels.ops.trees import Transform
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.trees import TreeClassifier, to_learned

Count = Annotated[int, Field(ge=1, le=10_000)]
Depth = Annotated[int, Field(ge=1, le=1000)]


class GrownTrees(TreeClassifier):
    """Trees, and how much each feature matters to them. A subclass has only settings, and `grow`."""

    @abstractmethod
    def grow(self, examples: Examples) -> Grown:
        """Trees with an output for each class, whose scores are probabilities."""

    def shapes(self, width: int, classes: int) -> Shapes:
        return {**super().shapes(width, classes), "importance": (np.float32, (width,))}

    def check_learned(self, learned: Learned, width: int) -> None:
        super().check_learned(learned, width)
        if learned["transform"][0] == Transform.SIGMOID:
            raise ValueError("its scores don't add up to 1")

    def fit(self, examples: Examples) -> Learned:
        grown = self.grow(examples)
        importance = grown.importances(examples.features.shape[1]).astype(np.float32)
        return {**to_learned(grown.trees), "importance": importance}
