"""Reads the arrays of scikit-learn's linear models, perceptrons and support vector machines."""

import itertools
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops.network import Activation
from nervelane.pipelines.common.errors import ModelError
from nervelane.pipelines.importing import foreign
from nervelane.pipelines.stages.imported_layers import MOST_LAYERS

Floats: TypeAlias = NDArray[np.float64]
Layer: TypeAlias = tuple[Floats, Floats]
"""(units, inputs) weights, and each unit's offset."""

_LINEAR = ("LinearDiscriminantAnalysis", "LinearSVC", "LinearSVR")
_SCALERS = ("StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler")
_MACHINES = ("SVC", "NuSVC", "SVR", "NuSVR")


class Pairs(NamedTuple):
    """What a machine of one class against one has in place of a last layer. See `kernels.ops.svm`."""

    ends: NDArray[np.int64]
    coefficients: Floats
    bias: Floats
    slopes: Floats | None
    """None unless it was trained with probabilities."""


class Estimator(NamedTuple):
    """Its first layer sees `(row - centre) * scales`."""

    original: Any
    name: str
    centre: Floats
    scales: Floats
    hidden: list[Layer]
    activation: Activation
    last: Layer | Pairs


def read(model: Any) -> Estimator | None:
    """None for any other kind of estimator. So is a subclass, since it may predict in its own way."""
    steps = [model]
    if _name(model) == "Pipeline":
        steps = [step for _, step in model.steps if step not in (None, "passthrough")] or steps
    *scalers, last = steps
    name = _name(last)
    if name in _MACHINES:
        layers = _machine(last)
    elif name in ("MLPClassifier", "MLPRegressor"):
        layers = _perceptron(last)
    elif name in _LINEAR or (
        type(last).__module__.startswith("sklearn.linear_model") and hasattr(last, "coef_")
    ):
        weights = np.atleast_2d(_dense(last.coef_))
        layers = [], "relu", _both_margins(last, weights, np.broadcast_to(last.intercept_, len(weights)))
    else:
        return None
    centre, scales = np.zeros(last.n_features_in_), np.ones(last.n_features_in_)
    for scaler in scalers:
        own_centre, own_scales = _scaling(scaler)
        centre, scales = centre + own_centre / scales, scales * own_scales
    return Estimator(model, name, centre, scales, *layers)


def _name(model: Any) -> str:
    return type(model).__name__ if type(model).__module__.startswith("sklearn.") else ""


def _dense(array: Any) -> Floats:
    return np.array(array.toarray() if hasattr(array, "toarray") else array, np.float64)


def _scaling(scaler: Any) -> tuple[Floats | float, Floats | float]:
    name = _name(scaler)
    if name not in _SCALERS or getattr(scaler, "clip", False):
        raise ModelError(
            f"The Pipeline's {type(scaler).__name__} can't be imported. Before the estimator, it may have a "
            "StandardScaler, RobustScaler, MinMaxScaler or MaxAbsScaler, without clip."
        )
    if name == "MinMaxScaler":
        return -_dense(scaler.min_) / _dense(scaler.scale_), _dense(scaler.scale_)
    centre = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    return 0.0 if centre is None else _dense(centre), 1.0 if scaler.scale_ is None else 1 / _dense(
        scaler.scale_
    )


def _both_margins(model: Any, weights: Floats, bias: Floats) -> Layer:
    """With two classes, scikit-learn keeps only the second one's margin over the first."""
    binarizer = getattr(model, "_label_binarizer", None)
    if binarizer is not None and binarizer.y_type_.startswith("multilabel"):
        foreign.several_labels()
    absent = (int(hasattr(model, "classes_") and len(weights) == 1), 0)
    return np.pad(weights, (absent, (0, 0))), np.pad(_dense(bias), absent)


def _perceptron(model: Any) -> tuple[list[Layer], Activation, Layer]:
    layers = [
        (_dense(weights).T, _dense(bias))
        for weights, bias in zip(model.coefs_, model.intercepts_, strict=True)
    ]
    if len(layers) > MOST_LAYERS + 1:
        raise ModelError(f"The MLP has over {MOST_LAYERS} hidden layers. Export it as an ONNX network.")
    if model.activation == "logistic":  # That is (1 + tanh(x / 2)) / 2.
        for number in range(1, len(layers)):
            (before, offsets), (weights, bias) = layers[number - 1 : number + 1]
            layers[number - 1 : number + 1] = (
                (before / 2, offsets / 2),
                (weights / 2, bias + weights.sum(axis=1) / 2),
            )
    while model.activation == "identity" and len(layers) > 1:
        (before, offsets), (weights, bias) = layers[:2]
        layers[:2] = [(weights @ before, weights @ offsets + bias)]
    return layers[:-1], "relu" if model.activation == "relu" else "tanh", _both_margins(model, *layers[-1])


def _machine(model: Any) -> tuple[list[Layer], Activation, Layer | Pairs]:
    if model.kernel not in ("rbf", "linear", "sigmoid"):
        foreign.inexact(f"has the kernel {model.kernel!r}", "Train it with rbf, linear or sigmoid.")
    vectors, coefficients, bias = map(_dense, (model.support_vectors_, model.dual_coef_, model.intercept_))
    activation: Activation = "gaussian" if model.kernel == "rbf" else "tanh"
    hidden = (vectors, np.full(len(vectors), model._gamma))
    if model.kernel == "sigmoid":
        hidden = (model._gamma * vectors, np.full(len(vectors), model.coef0))
    if not hasattr(model, "classes_"):
        is_linear = model.kernel == "linear"
        return (
            [hidden] * (not is_linear),
            activation,
            (coefficients @ vectors if is_linear else coefficients, bias),
        )
    sign, ends = -1 if len(model.classes_) == 2 else 1, np.cumsum(model.n_support_)
    coefficients, bias, slopes = sign * coefficients, sign * bias, None
    if len(getattr(model, "_probA", ())) and np.all(model._probA < 0):
        slopes, bias = -_dense(model._probA), bias + _dense(model._probB) / model._probA
    if model.kernel == "linear":
        activation, (hidden, ends, coefficients) = "relu", _planes(sign * _dense(model.coef_), len(ends))
    return [hidden], activation, Pairs(ends, coefficients, bias, slopes)


def _planes(weights: Floats, classes: int) -> tuple[Layer, NDArray[np.int64], Floats]:
    """Two units for each pair, which belong to its first class: a margin x is relu(x) - relu(-x)."""
    units = np.stack([weights, -weights], axis=1).reshape(2 * len(weights), -1)
    coefficients = np.zeros((classes - 1, len(units)))
    for pair, (_, other) in enumerate(itertools.combinations(range(classes), 2)):
        coefficients[other - 1, 2 * pair : 2 * pair + 2] = 1, -1
    return (units, np.zeros(len(units))), 2 * np.cumsum(np.arange(classes)[::-1]), coefficients
