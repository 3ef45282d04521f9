"""Gradient-boosted trees, and AdaBoost."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from nervelane.kernels.learners import adaboost, boosting
from nervelane.kernels.ops.growth import Grown
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.grown import Count, Depth, GrownTrees

_HELD_OUT_SHARE = 0.2


class GradientBoosting(GrownTrees):
    """Trees on XGBoost's second-order objective, one for each class in each round."""

    stage: Literal["gradient_boosting"] = "gradient_boosting"
    rounds: Count = 100
    learning_rate: float = Field(0.3, gt=0, le=1)
    max_depth: Depth = 6
    penalty: float = Field(1.0, ge=1e-6, le=1e9)
    """The L2 penalty on the leaves: XGBoost's lambda."""
    patience: Count | None = None
    """Stop after this many rounds without a lower loss on the last fifth of each class's windows."""

    def grow(self, examples: Examples) -> Grown:
        backend, classes = examples.backend, examples.classes
        settings = boosting.Boosting(self.rounds, self.learning_rate, self.max_depth, self.penalty)
        if self.patience:
            late = _late_windows(examples.labels)
            early, held_out = examples.balanced(~late), examples.balanced(late)
            patient = settings._replace(patience=self.patience)
            trial = boosting.fit(backend, early, patient, classes=classes, held_out=held_out)
            # Calibration is short, so the final trees learn from all of it.
            settings = settings._replace(rounds=trial.rounds)
        return boosting.fit(backend, examples.balanced(), settings, classes=classes).grown


class AdaBoost(GrownTrees):
    """SAMME: small trees, each of which attends to the errors of those before it."""

    stage: Literal["adaboost"] = "adaboost"
    rounds: Count = 100
    learning_rate: float = Field(1.0, gt=0, le=2)
    max_depth: Depth = 3
    """1 gives stumps, which can't tell many classes apart."""

    def grow(self, examples: Examples) -> Grown:
        backend, rows = examples.backend, examples.balanced()
        return adaboost.fit(
            backend, *rows, rounds=self.rounds, rate=self.learning_rate, max_depth=self.max_depth
        ).grown


def _late_windows(labels: NDArray[np.int64]) -> NDArray[np.bool_]:
    """The last windows of each class. Random ones would overlap their neighbours, and hide overfitting."""
    late = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        windows = np.flatnonzero(labels == label)
        late[windows[int(len(windows) * (1 - _HELD_OUT_SHARE)) :]] = True
    return late
