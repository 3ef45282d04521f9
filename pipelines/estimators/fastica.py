"""FastICA."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from nervelane.kernels.backends import Array, get_backend, on_device
from nervelane.kernels.errors import DataError
from nervelane.kernels.ops.fastica import Algorithm, Contrast, decompose
from nervelane.pipelines.estimators.base import Estimator
from nervelane.pipelines.estimators.trees import Count


@dataclass(eq=False, repr=False)
class FastICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Independent components with unit variance, the strongest first, and no more of them than the rank.

    With `warm_start`, a further fit begins at the last one's components, and keeps their order and signs.
    """

    n_components: Count | None = None
    _: KW_ONLY
    algorithm: Literal[Algorithm, "parallel"] = "symmetric"
    fun: Contrast = "logcosh"
    max_iter: Count = 200
    tol: Annotated[float, Field(ge=0, lt=1)] = 1e-4
    warm_start: bool = False
    random_state: Any = None
    backend: str = "auto"

    def fit(self, X: Array, y: Any = None) -> Self:
        """Fit to (samples, channels). If `max_iter` isn't enough, it warns and `converged_` is False."""
        start = getattr(self, "components_", None) if self.warm_start else None
        self._check_settings()
        found = decompose(
            self._backend,
            self._checked_rows(X, reset=start is None),
            seed=self._seed(),
            max_iterations=self.max_iter,
            tolerance=self.tol,
            algorithm="symmetric" if self.algorithm == "parallel" else self.algorithm,
            contrast=self.fun,
            components=self.n_components,
            start=start,
        )
        if len(found.unmixing) == 0:
            raise DataError(f"X has no components: it is flat, or has only 1 sample (n_samples = {len(X)}).")
        self.components_, self.mixing_, self.n_iter_, self.converged_, self.mean_ = found
        self._n_features_out = len(self.components_)
        if not self.converged_:
            message = f"FastICA did not converge in {self.n_iter_} iterations. Raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def transform(self, X: Array) -> Array:
        """The sources, (samples, components), on the host or the device as `X` is."""
        rows = self._rows(X)
        return _mapped(rows, self.mean_, self.components_.T, np.zeros(1))

    def inverse_transform(self, X: Array) -> Array:
        """The signal of these sources. Zero a column first to remove its component."""
        check_is_fitted(self)
        sources = X if on_device(X) else check_array(X, dtype=[np.float64, np.float32])
        if sources.ndim != 2 or sources.shape[1] != len(self.components_):
            raise DataError(
                f"The sources must be (samples, {len(self.components_)}), but are {sources.shape}."
            )
        return _mapped(sources, np.zeros(1), self.mixing_.T, self.mean_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _mapped(rows: Array, *terms: NDArray[np.float64]) -> Array:
    """(rows - before) @ matrix + after, in the memory that the rows are in."""
    backend = get_backend("cuda" if on_device(rows) else "cpu")
    with backend.batch():
        before, matrix, after = map(backend.upload, terms)
        if not np.isfinite(rows).all():
            raise DataError("X holds NaN or inf. Cut them out first.")
        return ((rows - before) @ matrix + after).astype(np.result_type(rows.dtype, np.float32), copy=False)
