"""The Viola-Jones cascade as an estimator."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from sklearn.base import ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d

from nervelane.kernels.backends import Array, checked_rows
from nervelane.kernels.errors import DataError
from nervelane.kernels.learners import cascade
from nervelane.kernels.ops import trees
from nervelane.pipelines.estimators.base import Estimator, checked_labels, on_host
from nervelane.pipelines.estimators.trees import Count


@dataclass(eq=False, repr=False)
class CascadeClassifier(ClassifierMixin, Estimator):
    """Stages of boosted stumps, with `rounds` in each. A row is of the second class if it passes them all.

    The thresholds let a share `recall` of that class through when it is held out.
    """

    rounds: Annotated[tuple[Count, ...] | list[Count], Field(min_length=1)] = (4, 12, 32)
    _: KW_ONLY
    recall: Annotated[float, Field(gt=0, le=1)] = 0.95
    backend: str = "auto"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_stumps")

    def fit(self, X: Array, y: Any, groups: Any = None) -> Self:
        """Rows of one group, such as a trial's windows, are held out together. By default each row is one."""
        rows = self._rows(X, fitting=True)
        self.classes_, kinds = np.unique(checked_labels(self, rows, y), return_inverse=True)
        if len(self.classes_) != 2:
            raise DataError(
                f"Only binary classification is supported, but y has {len(self.classes_)} class(es)."
            )
        groups = np.arange(len(kinds)) if groups is None else column_or_1d(on_host(groups))
        check_consistent_length(kinds, groups)
        backend = self._backend
        with backend.batch():
            rows = checked_rows(backend, rows)
            self._stumps = cascade.fit(backend, rows, kinds, groups, rounds=self.rounds, recall=self.recall)
        return self

    def decision_function(self, X: Array) -> NDArray[np.float64]:
        """(rows,) the least margin of any stage over its threshold."""
        rows, backend = self._rows(X), self._backend
        with backend.batch():
            margins = trees.predict(backend, self._stumps, checked_rows(backend, rows))
        return np.asarray(margins.min(axis=1), np.float64)

    def predict(self, X: Array) -> NDArray[Any]:
        """The class of each row."""
        passes = self.decision_function(X) > 0
        return np.asarray(self.classes_[passes.astype(np.int64)])
