"""What the estimators made of trees share."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from sklearn.utils.validation import check_is_fitted

from nervelane.kernels.backends import Array, checked_rows
from nervelane.kernels.ops import trees
from nervelane.kernels.ops.growth import Grown
from nervelane.pipelines.estimators.base import Estimator

Count = Annotated[int, Field(ge=1, lt=2**31)]


class TreeEstimator(Estimator):
    """A subclass's `fit` sets `_grown`."""

    _grown: Grown

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_grown")

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of what all splits gained."""
        check_is_fitted(self)
        return self._grown.importances(self.n_features_in_)

    def _scores(self, rows: Array) -> NDArray[Any]:
        backend = self._backend
        with backend.batch():
            return trees.predict(backend, self._grown.trees, checked_rows(backend, rows))
