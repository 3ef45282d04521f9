"""Classifiers with one hidden layer: a kernel SVM, an extreme learning machine, and a perceptron."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from nervelane.kernels import elm, mlp, network, smo, svm
from nervelane.kernels.backend import Array, Backend, Step
from nervelane.kernels.growth import Lesson
from nervelane.pipelines.errors import TrainingError
from nervelane.pipelines.limits import MOST_MODEL_BYTES
from nervelane.pipelines.stages.base import Classifier, Examples, Layout, Learned, Shapes
from nervelane.pipelines.stages.scaling import spread_of


class _Layered(Classifier):
    standardize: bool = True
    """Scale each feature to unit variance first. Otherwise all get one scale, which suits tangent vectors."""

    @abstractmethod
    def _learn(self, lesson: Lesson, examples: Examples) -> tuple[network.Layer, Learned]:
        """The hidden layer and the other arrays, for centred and scaled rows on the back end."""

    def shapes(self, width: int, classes: int) -> Shapes:
        sizes = (width,), (width,), ("units", width), ("units",)
        return {name: (np.float32, size) for name, size in zip(network.Layer._fields, sizes, strict=True)}

    def fit(self, examples: Examples) -> Learned:
        backend, counts = examples.backend, np.bincount(examples.labels)
        with backend.batch():
            features = backend.adopt(examples.features)
            mean, deviations, varies = map(backend.download, spread_of(features))
            shared = np.sqrt(np.mean(deviations[varies] ** 2))
            scales = (varies / np.where(varies & self.standardize, deviations, shared)).astype(np.float32)
            centre = mean.astype(np.float32)
            rows = (features - backend.upload(centre)) * backend.upload(scales)
            layer, others = self._learn(
                Lesson(rows, examples.labels, (counts.mean() / counts)[examples.labels]), examples
            )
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


def _layer(learned: Learned) -> network.Layer:
    return network.Layer(*(learned[name] for name in network.Layer._fields))


class Svm(_Layered):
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

    def _learn(self, lesson: Lesson, examples: Examples) -> tuple[network.Layer, Learned]:
        gamma = None if self.gamma == "scale" else self.gamma
        machine, converged = smo.fit(examples.backend, lesson, self.cost, gamma)
        arrays = machine._asdict() | {"converged": np.array([converged])}
        return arrays.pop("layer"), arrays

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
    def _train(self, lesson: Lesson, examples: Examples) -> network.Network:
        """As `_learn`."""

    def shapes(self, width: int, classes: int) -> Shapes:
        readout: Shapes = {"weights": (np.float64, (classes, "units")), "bias": (np.float64, (classes,))}
        return super().shapes(width, classes) | readout

    def _learn(self, lesson: Lesson, examples: Examples) -> tuple[network.Layer, Learned]:
        self._check_size(self.units, lesson.rows.shape[1])
        layer, weights, bias = self._train(lesson, examples)
        return layer, {"weights": weights, "bias": bias}

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        fitted = network.Network(_layer(learned), learned["weights"], learned["bias"])
        return network.bind(backend, fitted, self._activation, features, scores, softmax=True)


class Elm(_Network):
    """An extreme learning machine: random tanh units, and ridge regression on them."""

    _activation = "tanh"

    stage: Literal["elm"] = "elm"
    units: int = Field(1000, ge=1, le=elm.MOST_UNITS)
    penalty: float = Field(10.0, ge=1e-6, le=1e9)
    """The strength of the L2 penalty."""

    def _train(self, lesson: Lesson, examples: Examples) -> network.Network:
        return elm.fit(examples.backend, lesson, examples.classes, self.units, self.penalty, examples.seed)


class Mlp(_Network):
    """A perceptron with one hidden layer of ReLU units, trained by Adam."""

    _activation = "relu"

    stage: Literal["mlp"] = "mlp"
    units: int = Field(128, ge=1, le=mlp.MOST_UNITS)
    epochs: int = Field(50, ge=1, le=10_000)
    batch_windows: int = Field(64, ge=1, le=65_536)
    learning_rate: float = Field(1e-3, gt=0, le=1)
    penalty: float = Field(0.1, ge=0, le=1e6)
    """The strength of the L2 penalty, against the summed loss of a batch."""

    def _train(self, lesson: Lesson, examples: Examples) -> network.Network:
        settings = self.units, self.epochs, self.batch_windows, self.learning_rate, self.penalty
        return mlp.fit(examples.backend, lesson, examples.classes, mlp.Options(*settings, examples.seed))
