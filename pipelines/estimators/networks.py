"""The kernel SVM, the extreme learning machine and the perceptron. All want standardised features."""

import functools
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from sklearn.exceptions import ConvergenceWarning

from nervelane.kernels.backends import Array
from nervelane.kernels.errors import DataError
from nervelane.kernels.learners import elm, svc
from nervelane.kernels.ops import mlp, network, svm
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.pipelines.estimators.base import ClassifierEstimator, Estimator, RegressorEstimator
from nervelane.pipelines.estimators.trees import Count

_Positive = Annotated[float, Field(ge=1e-12, le=1e12)]
_ClassWeight = Literal["balanced"] | dict[Any, Any] | None


class _LayeredEstimator(Estimator):
    """A subclass's `_learn` gives what `_fitted` holds."""

    _fitted: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def fit(self, X: Array, y: Any, sample_weight: Any = None) -> Self:
        """Learn from `X`, (rows, features), on the host or the device."""
        self.__dict__.pop("_fitted", None)
        data = self._lesson(X, y, sample_weight)
        if self._classes == 1:
            raise DataError(f"{type(self).__name__} needs rows of at least two classes, and has 1 class.")
        self._fitted = self._learn(data)
        return self


@dataclass(eq=False, repr=False)
class SVC(_LayeredEstimator, ClassifierEstimator):
    """A support vector machine with a Gaussian kernel, one against one, with calibrated probabilities."""

    _: KW_ONLY
    C: _Positive = 1.0
    gamma: Literal["scale"] | _Positive = "scale"
    tol: Annotated[float, Field(ge=1e-6, le=1)] = 1e-3
    class_weight: _ClassWeight = None
    backend: str = "auto"

    def _learn(self, data: TrainingRows) -> svm.Machine:
        gamma = None if self.gamma == "scale" else float(self.gamma)
        machine, converged = svc.fit(self._backend, data, self.C, gamma, self.tol)
        if not converged:
            warnings.warn("SVC didn't converge. Lower C, or raise tol.", ConvergenceWarning, stacklevel=3)
        self.n_support_ = np.diff(machine.ends, prepend=0)
        return machine

    def _scores(self, rows: Array) -> NDArray[Any]:
        bind = functools.partial(svm.bind, self._backend, self._fitted)
        return network.apply(self._backend, bind, rows, len(self._fitted.ends))


class _NetworkEstimator(_LayeredEstimator):
    _activation: ClassVar[network.Activation]

    def _scores(self, rows: Array) -> NDArray[Any]:
        backend, softmax = self._backend, self._classes is not None
        bind = functools.partial(network.bind, backend, self._fitted, self._activation, softmax=softmax)
        return network.apply(backend, bind, rows, len(self._fitted.bias))


@dataclass(eq=False, repr=False)
class _ElmEstimator(_NetworkEstimator):
    _activation = "tanh"
    n_hidden: Annotated[int, Field(ge=1, le=elm.MOST_UNITS)] = 1000
    _: KW_ONLY
    alpha: Annotated[float, Field(ge=1e-6, le=1e12)] = 1.0
    random_state: Any = None
    backend: str = "auto"

    def _learn(self, data: TrainingRows) -> network.Network:
        return elm.fit(self._backend, data, self._classes, int(self.n_hidden), self.alpha, self._seed())


class ELMClassifier(_ElmEstimator, ClassifierEstimator):
    """An extreme learning machine: random tanh units, ridge regression on them, and a calibrated softmax."""


class ELMRegressor(_ElmEstimator, RegressorEstimator):
    """An extreme learning machine for one output or several."""


@dataclass(eq=False, repr=False)
class _MlpEstimator(_NetworkEstimator):
    _activation = "relu"
    n_hidden: Annotated[int, Field(ge=1, le=mlp.MOST_UNITS)] = 100
    _: KW_ONLY
    alpha: Annotated[float, Field(ge=0, le=1e12)] = 1e-4
    batch_size: Count = 200
    learning_rate_init: _Positive = 1e-3
    max_iter: Count = 200
    random_state: Any = None
    backend: str = "auto"

    def _learn(self, data: TrainingRows) -> network.Network:
        sizes = int(self.n_hidden), int(self.max_iter), int(self.batch_size)
        options = mlp.Options(*sizes, self.learning_rate_init, self.alpha, self._seed())
        self.n_iter_ = self.max_iter
        return mlp.fit(self._backend, data, self._classes, options)


class MLPClassifier(_MlpEstimator, ClassifierEstimator):
    """A perceptron with one layer of ReLU units. Adam trains it for `max_iter` epochs, with no early stop."""


class MLPRegressor(_MlpEstimator, RegressorEstimator):
    """The same for one output or several. It scales each to unit variance while it learns."""
