"""What the estimators share: checks of settings and input, classes, and weights."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nervelane.kernels.backends import Array, Backend, get_backend, on_device
from nervelane.kernels.errors import DataError
from nervelane.kernels.ops.growth import TrainingRows

_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


class Estimator(BaseEstimator):
    """A subclass is a dataclass of its settings, whose types carry their limits as pydantic reads them.

    `X` may be on the host or the device. The back end checks that it is finite, which is faster there.
    """

    backend: str

    @property
    def _backend(self) -> Backend:
        return get_backend(self.backend)

    def _check_settings(self) -> None:
        for setting in dataclasses.fields(self):
            name, value = setting.name, getattr(self, setting.name)
            try:
                plain = value.item() if isinstance(value, np.generic) else value
                _adapter(setting.type).validate_python(plain, strict=True)
            except ValidationError as error:
                reasons = ", or ".join(problem["msg"].lower() for problem in error.errors())
                raise DataError(f"{name} of {type(self).__name__} is {value!r}: {reasons}.") from None

    def _rows(self, X: Array, *, fitting: bool = False) -> Array:
        """`X` as a floating-point matrix, where it was."""
        if fitting:
            self._check_settings()
        else:
            check_is_fitted(self)
        return self._checked_rows(X, reset=fitting)

    def _checked_rows(self, X: Array, *, reset: bool) -> Array:
        if not on_device(X):
            return validate_data(
                self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False
            )
        rows = get_backend("cuda").adopt(X)
        if rows.ndim != 2 or rows.size == 0 or rows.dtype.kind not in "biuf":
            raise DataError(
                f"X must be real numbers of shape (rows, features), not {rows.dtype} {rows.shape}."
            )
        return validate_data(self, rows, reset=reset, skip_check_array=True)

    def _scores(self, rows: Array) -> NDArray[Any]:
        raise NotImplementedError

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer) and 0 <= self.random_state < 2**32:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))


def on_host(array: Any) -> Any:
    """The same, unless it is on the device."""
    return get_backend("cuda").adopt(array).get() if on_device(array) else array


def checked_labels(estimator: Estimator, rows: Array, y: Any) -> NDArray[Any]:
    """(rows,) labels of any type that scikit-learn takes."""
    labels: NDArray[Any] = column_or_1d(_checked_answers(estimator, rows, y, None), warn=True)
    check_classification_targets(labels)
    return labels


class ClassifierEstimator(ClassifierMixin, Estimator):
    """A subclass's `fit` begins with `_lesson`."""

    def predict_proba(self, X: Array) -> NDArray[np.float64]:
        """(rows, classes), in the order of `classes_`."""
        scores = self._scores(self._rows(X))
        probabilities = np.zeros((len(scores), len(self.classes_)))
        probabilities[:, self._learned_classes] = scores
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def predict(self, X: Array) -> NDArray[Any]:
        """The most probable class of each row. A tie goes to the first."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _lesson(self, X: Array, y: Any, sample_weight: Any = None) -> TrainingRows:
        rows = self._rows(X, fitting=True)
        labels = checked_labels(self, rows, y)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        weights = _checked_weights(sample_weight, len(rows))
        if (class_weight := getattr(self, "class_weight", None)) == "balanced":
            totals = np.bincount(numbers, weights)
            weights = weights * totals[totals > 0].mean() / np.where(totals > 0, totals, 1)[numbers]
        elif class_weight is not None:
            factors = compute_class_weight(class_weight, classes=self.classes_, y=labels)
            weights = _checked_weights(weights * factors[numbers], len(rows))
        data = _with_weight(TrainingRows(rows, numbers, weights))
        present = np.bincount(data.answers, minlength=len(self.classes_)) > 0
        self._learned_classes = np.flatnonzero(present)
        return data._replace(answers=(np.cumsum(present) - 1)[data.answers])

    @property
    def _classes(self) -> int | None:
        return len(self._learned_classes)

    def _encoded(self, rows: Array, y: Any) -> NDArray[Any]:
        """More answers, in the form of the training rows'."""
        labels, known = checked_labels(self, rows, y), self.classes_[self._learned_classes]
        if not np.isin(labels, known).all():
            raise DataError(f"y_val has classes that y doesn't: {np.setdiff1d(labels, known).tolist()}.")
        return np.asarray(np.searchsorted(known, labels))


class RegressorEstimator(MultiOutputMixin, RegressorMixin, Estimator):
    """As `ClassifierEstimator`. The mean is kept apart in float64, so that an offset costs no precision."""

    _classes: int | None = None

    def predict(self, X: Array) -> NDArray[np.float64]:
        """(rows,) or (rows, outputs), as `y` was."""
        values = self._scores(self._rows(X)) + self._mean
        return np.asarray(values[:, 0] if self._flat else values)

    def _lesson(self, X: Array, y: Any, sample_weight: Any = None) -> TrainingRows:
        rows = self._rows(X, fitting=True)
        values = _checked_answers(self, rows, y, np.float64)
        weights = _checked_weights(sample_weight, len(rows))
        self._flat, self._mean = values.ndim == 1, np.atleast_1d(np.average(values, axis=0, weights=weights))
        return _with_weight(TrainingRows(rows, self._encoded(rows, values), weights))

    def _encoded(self, rows: Array, y: Any) -> NDArray[Any]:
        values = _checked_answers(self, rows, y, np.float64).reshape(len(rows), -1)
        if values.shape[1] != len(self._mean):
            raise DataError(f"y_val has {values.shape[1]} outputs, but y has {len(self._mean)}.")
        if np.abs(values - self._mean).max() > 1e15:
            raise DataError("y varies by more than 1e15, which is too much for float32. Scale it down.")
        return np.asarray(values - self._mean)


def _checked_answers(estimator: Estimator, rows: Array, y: Any, dtype: Any) -> NDArray[Any]:
    if y is None:
        raise DataError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    answers: NDArray[Any] = check_array(on_host(y), ensure_2d=False, dtype=dtype, input_name="y")
    check_consistent_length(np.empty((len(rows), 0)), answers)
    return answers


def _checked_weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    if sample_weight is None:
        return np.ones(rows)
    weights = check_array(
        on_host(sample_weight), ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise DataError(f"sample_weight must have the shape ({rows},), but has {weights.shape}.")
    if weights.min() < 0 or weights.max() == 0:
        raise DataError("A weight is negative, or all are zero. At least one must be a non-zero number.")
    return np.asarray(weights)


def _with_weight(data: TrainingRows) -> TrainingRows:
    return data if data.weights.all() else data.part(np.flatnonzero(data.weights))
