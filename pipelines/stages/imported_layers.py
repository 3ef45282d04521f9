"""scikit-learn's linear models, perceptrons and support vector machines, on Nervelane's own kernels."""

import functools
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Array, Backend, Step
from nervelane.kernels.ops import linear, network, svm
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.stages.base import Classifier, Member
from nervelane.pipelines.stages.imported import FixedClassifier, FixedRegressor
from nervelane.pipelines.stages.networks import Svm

MOST_LAYERS = 16


class _Layers(Member):
    stage: Literal["imported_layers"] = "imported_layers"
    hidden: tuple[Annotated[int, Field(ge=1)], ...] = Field((), max_length=MOST_LAYERS)
    """The units of each layer before the last. A linear model has none."""
    activation: network.Activation = "relu"

    def shapes(self, width: int, outputs: int) -> Shapes:
        sizes = (width, *self.hidden)
        shapes: Shapes = {"weights": (np.float64, (outputs, sizes[-1])), "bias": (np.float64, (outputs,))}
        for number, units in enumerate(self.hidden):
            shapes[f"units{number}"] = (np.float32, (units, sizes[number]))
            shapes[f"offsets{number}"] = (np.float32, (units,))
        return shapes | {name: (np.float32, (width,)) for name in ("centre", "scales") if self.hidden}

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        last = learned["weights"], learned["bias"]
        rest: network.Readout = functools.partial(
            linear.bind, backend, *last, softmax=isinstance(self, Classifier)
        )
        for number in reversed(range(len(self.hidden))):
            layer = network.Layer.unscaled(learned[f"units{number}"], learned[f"offsets{number}"])
            if number == 0:
                layer = layer._replace(centre=learned["centre"], scales=learned["scales"])
            rest = functools.partial(network.bind_layer, backend, layer, self.activation, rest)
        return rest(features, scores)


class ImportedLayers(_Layers, FixedClassifier):
    """Its last layer ends in a softmax."""


class ImportedLayersRegressor(_Layers, FixedRegressor):
    """Its last layer gives shares of each control's range."""


class ImportedSvm(FixedClassifier):
    """One class against one, with the arrays of the stage `svm`."""

    stage: Literal["imported_svm"] = "imported_svm"
    activation: network.Activation = "gaussian"

    def shapes(self, width: int, outputs: int) -> Shapes:
        return {name: shape for name, shape in Svm().shapes(width, outputs).items() if name != "converged"}

    def check_learned(self, learned: Learned, width: int) -> None:
        # Only a Gaussian's offsets are factors, which can't be negative.
        offsets = learned["offsets"] * (self.activation == "gaussian")
        Svm().check_learned({**learned, "offsets": offsets}, width)

    def bind(
        self, backend: Backend, learned: Learned, features: Array, scores: Array, coupled: bool = True
    ) -> Step:
        layer = network.Layer(*(learned[name] for name in network.Layer._fields))
        machine = svm.Machine(layer, *(learned[name] for name in svm.Machine._fields[1:]))
        return svm.bind(backend, machine, features, scores, coupled=coupled, activation=self.activation)
