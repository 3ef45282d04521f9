"""Gradient-boosted trees, and AdaBoost."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field
from sklearn.model_selection import train_test_split

from nervelane.kernels.backends import Array
from nervelane.kernels.errors import DataError
from nervelane.kernels.learners import adaboost, boosting
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.pipelines.estimators.base import ClassifierEstimator, RegressorEstimator
from nervelane.pipelines.estimators.trees import Count, TreeEstimator

_Rate = Annotated[float, Field(gt=0, le=10)]
_Amount = Annotated[float, Field(ge=0, le=1e15)]
_HELD_OUT_SHARE = 0.1


@dataclass(eq=False, repr=False)
class _GradientBoosting(TreeEstimator):
    n_estimators: Count = 100
    _: KW_ONLY
    learning_rate: _Rate = 0.3
    max_depth: Count = 6
    reg_lambda: _Amount = 1.0
    gamma: _Amount = 0.0
    min_child_weight: _Amount = 1.0
    early_stopping_rounds: Count | None = None
    random_state: Any = None
    backend: str = "auto"

    def fit(
        self, X: Array, y: Any, sample_weight: Any = None, *, X_val: Array = None, y_val: Any = None
    ) -> Self:
        """Boost. Early stopping watches `X_val` and `y_val`, or else a random tenth of the rows.

        Windows of one recording overlap, so give it other repetitions than those in `X`.
        """
        data, held_out = self._lesson(X, y, sample_weight), None
        if X_val is not None or y_val is not None:
            if X_val is None or y_val is None or not self.early_stopping_rounds:
                raise DataError("X_val and y_val go together, and with early_stopping_rounds.")
            rows = self._checked_rows(X_val, reset=False)
            held_out = TrainingRows(rows, self._encoded(rows, y_val), np.ones(len(rows)))
        elif self.early_stopping_rounds:
            data, held_out = self._split(data)
        settings = boosting.Boosting(
            self.n_estimators,
            self.learning_rate,
            self.max_depth,
            self.reg_lambda,
            self.gamma,
            self.min_child_weight,
            self.early_stopping_rounds or 0,
        )
        found = boosting.fit(self._backend, data, settings, classes=self._classes, held_out=held_out)
        self._grown = found.grown
        self.n_estimators_ = found.rounds
        self.validation_loss_ = np.array(found.losses)
        return self

    def _split(self, data: TrainingRows) -> tuple[TrainingRows, TrainingRows]:
        kept, held = train_test_split(
            np.arange(len(data.rows)),
            test_size=_HELD_OUT_SHARE,
            stratify=data.answers if self._classes else None,
            random_state=self._seed(),
        )
        return data.part(np.sort(kept)), data.part(held)


class GradientBoostingClassifier(_GradientBoosting, ClassifierEstimator):
    """XGBoost's objective for the log loss, with its settings and defaults."""


class GradientBoostingRegressor(_GradientBoosting, RegressorEstimator):
    """XGBoost's objective for the squared error. Each output gets its own trees."""


@dataclass(eq=False, repr=False)
class AdaBoostClassifier(TreeEstimator, ClassifierEstimator):
    """SAMME. Its probabilities are the softmax of the weighted votes, and sharper than scikit-learn's."""

    n_estimators: Count = 50
    _: KW_ONLY
    learning_rate: _Rate = 1.0
    max_depth: Count = 1
    backend: str = "auto"

    def fit(self, X: Array, y: Any, sample_weight: Any = None) -> Self:
        """Boost, until a tree is flawless or no better than chance."""
        self._grown, self.estimator_weights_, self.estimator_errors_ = adaboost.fit(
            self._backend,
            *self._lesson(X, y, sample_weight),
            rounds=self.n_estimators,
            rate=self.learning_rate,
            max_depth=self.max_depth,
        )
        return self
