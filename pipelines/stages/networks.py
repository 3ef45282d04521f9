"""Learners with one hidden layer: a kernel SVM, an extreme learning machine, and a perceptron."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Array, Backend, Step
from nervelane.kernels.learners import elm, svc
from nervelane.kernels.ops import mlp, network, svm
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.limits import MOST_MODEL_BYTES
from nervelane.pipelines.stages.base import Classifier, Examples, Member, Regressor
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.scaling import spread_of

_Fit = tuple[network.Layer, Learned]


class _Layered(Member):
    standardize: bool = True
    """Scale each feature to unit variance first. Otherwise all get one scale, which suits tangent vectors."""

    @abstractmethod
    def _learn(self, backend: Backend, data: TrainingRows, classes: int | None, seed: int) -> _Fit:
        """The hidden layer and the other arrays, for centred and scaled rows on the back end."""

    def shapes(self, width: int, outputs: int) -> Shapes:
        return {
            "centre": (np.float32, (width,)),
            "scales": (np.float32, (width,)),
            "units": (np.float32, ("units", width)),
            "offsets": (np.float32, ("units",)),
        }

    def _fit(self, backend: Backend, data: TrainingRows, classes: int | None, seed: int) -> Learned:
        with backend.batch():
            features = backend.adopt(data.rows)
            mean, deviations, varies = map(backend.download, spread_of(features))
            shared = np.sqrt(np.mean(deviations[varies] ** 2))
            scales = (varies / np.where(varies & self.standardize, deviations, shared)).astype(np.float32)
            centre = mean.astype(np.float32)
            rows = (features - backend.upload(centre)) * backend.upload(scales)
            layer, others = self._learn(backend, data._replace(rows=rows), classes, seed)
        self._check_size(*layer.units.shape)
        return {**layer._replace(centre=centre, scales=scales)._asdict(), **others}

    def check_learned(self, learned: Learned, width: int) -> None:
        if not len(learned["units"]):
            raise ValueError("it has no hidden unit")

    def _check_size(self, units: int, width: int) -> None:
        if 4 * units * width > MOST_MODEL_BYTES:
            raise TrainingError(
                f"{self.stage} would keep {units} rows of {width} weights, which is over a model's "
                f"{MOST_MODEL_BYTES >> 20} MiB. Use fewer features, units or windows."
            )


class _Classifying(_Layered, Classifier):
    def fit(self, examples: Examples) -> Learned:
        counts = np.bincount(examples.labels)
        data = TrainingRows(examples.features, examples.labels, (counts.mean() / counts)[examples.labels])
        return self._fit(examples.backend, data, examples.classes, examples.seed)


class _Regressing(_Layered, Regressor):
    def fit(self, backend: Backend, data: TrainingRows, seed: int) -> Learned:
        return self._fit(backend, data, None, seed)


def _layer(learned: Learned) -> network.Layer:
    return network.Layer(*(learned[name] for name in network.Layer._fields))


class Svm(_Classifying):
    """A support vector machine with a Gaussian kernel. Held-out windows calibrate its probabilities."""

    stage: Literal["svm"] = "svm"
    cost: float = Field(1.0, ge=1e-6, le=1e6)
    """Of a window inside the margin: C."""
    gamma: Literal["scale"] | Annotated[float, Field(ge=1e-9, le=1e6)] = "scale"
    """The kernel is exp(-gamma × squared distance). `scale` is 1 / the number of features that vary."""

    def shapes(self, width: int, classes: int) -> Shapes:
        pairs = classes * (classes - 1) // 2
        return super().shapes(width, classes) | {
            "ends": (np.int32, (classes,)),
            "coefficients": (np.float64, (classes - 1, "units")),
            "bias": (np.float64, (pairs,)),
            "slopes": (np.float64, (pairs,)),
            "converged": (np.bool_, (1,)),
        }

    def _learn(self, backend: Backend, data: TrainingRows, classes: int | None, seed: int) -> _Fit:
        gamma = None if self.gamma == "scale" else self.gamma
        machine, converged = svc.fit(backend, data, self.cost, gamma)
        arrays = {name: getattr(machine, name) for name in svm.Machine._fields[1:]}
        return machine.layer, arrays | {"converged": np.array([converged])}

    def check_learned(self, learned: Learned, width: int) -> None:
        super().check_learned(learned, width)
        ends = learned["ends"].astype(np.int64)
        if np.any(np.diff(ends, prepend=0) < 0) or ends[-1] != len(learned["units"]):
            raise ValueError("the classes don't divide the support vectors between them")
        if np.any(learned["offsets"] < 0):
            raise ValueError("gamma is negative")

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        warning = {"warning": "The SVM didn't converge. Lower its cost."}
        return {"support_vectors": len(learned["units"]), **({} if learned["converged"][0] else warning)}

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        machine = svm.Machine(_layer(learned), *(learned[name] for name in svm.Machine._fields[1:]))
        return svm.bind(backend, machine, features, scores)


class _Network(_Layered):
    _activation: ClassVar[network.Activation]
    units: int

    @abstractmethod
    def _train(self, backend: Backend, data: TrainingRows, classes: int | None, seed: int) -> network.Network:
        """As `_learn`."""

    def shapes(self, width: int, outputs: int) -> Shapes:
        readout: Shapes = {"weights": (np.float64, (outputs, "units")), "bias": (np.float64, (outputs,))}
        return super().shapes(width, outputs) | readout

    def _learn(self, backend: Backend, data: TrainingRows, classes: int | None, seed: int) -> _Fit:
        self._check_size(self.units, data.rows.shape[1])
        layer, weights, bias = self._train(backend, data, classes, seed)
        return layer, {"weights": weights, "bias": bias}

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        fitted = network.Network(_layer(learned), learned["weights"], learned["bias"])
        softmax = isinstance(self, Classifier)
        return network.bind(backend, fitted, self._activation, features, scores, softmax=softmax)


class _Elm(_Network):
    _activation = "tanh"

    stage: Literal["elm"] = "elm"
    units: int = Field(1000, ge=1, le=elm.MOST_UNITS)
    penalty: float = Field(10.0, ge=1e-6, le=1e9)
    """The strength of the L2 penalty."""

    def _train(self, backend: Backend, data: TrainingRows, classes: int | None, seed: int) -> network.Network:
        return elm.fit(backend, data, classes, self.units, self.penalty, seed)


class _Mlp(_Network):
    _activation = "relu"

    stage: Literal["mlp"] = "mlp"
    units: int = Field(128, ge=1, le=mlp.MOST_UNITS)
    epochs: int = Field(50, ge=1, le=10_000)
    batch_windows: int = Field(64, ge=1, le=65_536)
    learning_rate: float = Field(1e-3, gt=0, le=1)
    penalty: float = Field(0.1, ge=0, le=1e6)
    """The strength of the L2 penalty, against the summed loss of a batch."""

    def _train(self, backend: Backend, data: TrainingRows, classes: int | None, seed: int) -> network.Network:
        settings = self.units, self.epochs, self.batch_windows, self.learning_rate, self.penalty
        return mlp.fit(backend, data, classes, mlp.Options(*settings, seed))


class Elm(_Elm, _Classifying):
    """An extreme learning machine: random tanh units, and ridge regression on them."""


class ElmRegressor(_Elm, _Regressing):
    """An extreme learning machine for continuous controls."""


class Mlp(_Mlp, _Classifying):
    """A perceptron with one hidden layer of ReLU units, trained by Adam."""


class MlpRegressor(_Mlp, _Regressing):
    """A perceptron for continuous controls."""
