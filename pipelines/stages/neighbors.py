"""The vote of the nearest training windows."""

from typing import Literal

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Array, Backend, Step
from nervelane.kernels.ops import neighbors as kernel
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.stages.base import Classifier, Examples
from nervelane.pipelines.stages.scaling import spread_of

_MOST_VALUES = 1 << 25


class Knn(Classifier):
    """k nearest neighbours. The model holds every training window's features."""

    stage: Literal["knn"] = "knn"
    neighbors: int = Field(5, ge=1, le=256)
    standardize: bool = True
    """Scale each feature to unit variance first. Tangent vectors already share a scale."""

    def shapes(self, width: int, classes: int) -> Shapes:
        return {
            "rows": (np.float32, ("rows", width)),
            "labels": (np.int32, ("rows",)),
            "scales": (np.float32, (width,)),
            "says": (np.float64, (classes,)),
        }

    def fit(self, examples: Examples) -> Learned:
        windows, width = examples.features.shape
        if not self.neighbors <= windows <= _MOST_VALUES // width:
            raise TrainingError(
                f"knn takes from {self.neighbors} to {_MOST_VALUES // width} windows of {width} features, "
                f"and there are {windows}. Change neighbors or hop_ms, or use another classifier."
            )
        _, deviations, varies = spread_of(examples.features)
        scales = (varies / np.where(varies & self.standardize, deviations, 1)).astype(np.float32)
        labels, says = examples.labels.astype(np.int32), 1 / np.bincount(examples.labels)
        return kernel.Memory(examples.features * scales, labels, scales, says)._asdict()

    def check_learned(self, learned: Learned, width: int) -> None:
        labels, says = learned["labels"], learned["says"]
        if len(labels) < self.neighbors:
            raise ValueError("it has fewer rows than neighbours")
        if labels.min() < 0 or labels.max() >= len(says) or np.any((says < 1e-12) | (says > 1)):
            raise ValueError("a row's class, or a class's weight, is out of range")

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        return kernel.bind(backend, kernel.Memory(**learned), self.neighbors, features, scores)
