"""k nearest neighbours, and SMOTE."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, checked_rows, on_device
from nervelane.kernels.errors import DataError
from nervelane.kernels.ops import neighbors
from nervelane.pipelines.estimators.base import ClassifierEstimator, Estimator, checked_labels
from nervelane.pipelines.estimators.trees import Count


@dataclass(eq=False, repr=False)
class KNeighborsClassifier(ClassifierEstimator):
    """The vote of the nearest rows, by exact Euclidean distance. The rows stay in the back end's memory."""

    n_neighbors: Count = 5
    _: KW_ONLY
    weights: Literal["uniform", "distance"] = "uniform"
    backend: str = "auto"

    def fit(self, X: Array, y: Any) -> Self:
        """Keep the rows."""
        rows, self._labels, _ = self._lesson(X, y)
        with self._backend.batch():
            self._known = checked_rows(self._backend, rows).copy()
        return self

    def kneighbors(self, X: Array) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """The distances and the numbers of the nearest rows, both (rows, n_neighbors), the nearest first."""
        return self._nearest(self._rows(X))

    def _nearest(self, rows: Array) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        backend = self._backend
        self._check_settings()
        if self.n_neighbors > len(self._known):
            raise DataError(
                f"n_neighbors is {self.n_neighbors}, but only {len(self._known)} rows were fitted."
            )
        with backend.batch():
            return neighbors.nearest(
                backend, backend.adopt(self._known), checked_rows(backend, rows), self.n_neighbors
            )

    def _scores(self, rows: Array) -> NDArray[Any]:
        distances, numbers = self._nearest(rows)
        says = np.ones(distances.shape)
        if self.weights == "distance":  # Rows that equal the query outvote all others.
            says = np.where(distances[:, :1] > 0, 1 / np.maximum(distances, 1e-30), distances == 0)
        scores = np.zeros((len(numbers), len(self.classes_)))
        np.add.at(scores, (np.arange(len(numbers))[:, None], self._labels[numbers]), says)
        return scores


@dataclass(eq=False, repr=False)
class SMOTE(Estimator):
    """Adds rows between near rows of a class, until all classes are as large as the largest.

    It is a sampler as in imbalanced-learn, whose `Pipeline` applies it to training folds only.
    """

    _: KW_ONLY
    k_neighbors: Count = 5
    random_state: Any = None
    backend: str = "auto"

    def fit(self, X: Array, y: Any) -> Self:
        """Check the input, as `fit_resample` does."""
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: Array, y: Any) -> tuple[Array, NDArray[Any]]:
        """The rows and their labels, the given ones first. On `cuda`, CuPy's rows stay on the GPU."""
        rows = self._rows(X, fitting=True)
        classes, numbers = np.unique(checked_labels(self, rows, y), return_inverse=True)
        whole, numbers = neighbors.smote(self._backend, rows, numbers, self.k_neighbors, self._seed())
        if rows.dtype == np.float64 and on_device(whole) == on_device(rows):
            whole = whole.astype(np.float64)
            whole[: len(rows)] = rows
        return whole, classes[numbers]
