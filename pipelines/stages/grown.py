"""What the members that grow their own trees share."""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Array
from nervelane.kernels.ops.growth import Grown
from nervelane.kernels.ops.trees import Transform
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.trees import TreeClassifier, TreeMember, to_learned

Count = Annotated[int, Field(ge=1, le=10_000)]
Depth = Annotated[int, Field(ge=1, le=1000)]


class GrownMember(TreeMember):
    """Trees, and how much each feature matters to them."""

    def shapes(self, width: int, outputs: int) -> Shapes:
        return {**super().shapes(width, outputs), "importance": (np.float32, (width,))}

    def _arrays(self, grown: Grown, rows: Array) -> Learned:
        return {**to_learned(grown.trees), "importance": grown.importances(rows.shape[1]).astype(np.float32)}


class GrownTrees(GrownMember, TreeClassifier):
    """A classifier of that kind. A subclass has only settings, and `grow`."""

    @abstractmethod
    def grow(self, examples: Examples) -> Grown:
        """Trees with an output for each class, whose scores are probabilities."""

    def check_learned(self, learned: Learned, width: int) -> None:
        super().check_learned(learned, width)
        if learned["transform"][0] == Transform.SIGMOID:
            raise ValueError("its scores don't add up to 1")

    def fit(self, examples: Examples) -> Learned:
        return self._arrays(self.grow(examples), examples.features)
