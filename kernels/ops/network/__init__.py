"""Runs a network with one hidden layer: an extreme learning machine, a perceptron, or an SVM's first half."""

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, Step, checked_rows, twin
from nervelane.kernels.ops import linear

Activation: TypeAlias = Literal["relu", "tanh", "gaussian"]
ACTIVATIONS = get_args(Activation)

Readout: TypeAlias = Callable[[Array, Array], Step]
"""Binds a step from some windows' hidden values to their rows of the result."""

_MOST_HIDDEN_VALUES = 1 << 22
_BATCH_ROWS = 4096


class Layer(NamedTuple):
    """Hidden units. They see `(row - centre) * scales`."""

    centre: NDArray[np.float32]
    """(width,)"""
    scales: NDArray[np.float32]
    """(width,)"""
    units: NDArray[np.float32]
    """(units, width)"""
    offsets: NDArray[np.float32]
    """(units,) added to a unit's product with the row. For `gaussian`, the factor of the squared distance."""

    @classmethod
    def unscaled(cls, units: Array, offsets: Array) -> "Layer":
        """A layer that sees rows as they are."""
        ones = np.ones(units.shape[1], np.float32)
        return cls(0 * ones, ones, *(np.ascontiguousarray(part, np.float32) for part in (units, offsets)))


class Network(NamedTuple):
    """Its outputs are `weights @ hidden + bias`."""

    layer: Layer
    weights: NDArray[np.float64]
    """(outputs, units)"""
    bias: NDArray[np.float64]
    """(outputs,)"""


def bind(
    backend: Backend,
    network: Network,
    activation: Activation,
    features: Array,
    outputs: Array,
    *,
    softmax: bool,
) -> Step:
    """Write each row's outputs, or their softmax, to `outputs`, (windows, outputs) float32."""
    tables = backend.upload(network.weights), backend.upload(network.bias)
    readout = functools.partial(twin(backend, linear.__name__).bind, *tables, softmax)
    return bind_layer(backend, network.layer, activation, readout, features, outputs)


def bind_layer(
    backend: Backend, layer: Layer, activation: Activation, readout: Readout, features: Array, results: Array
) -> Step:
    """A step that hands the hidden values, (windows, units) float32, to `readout`, some windows at a time."""
    tile = max(min(len(features), _MOST_HIDDEN_VALUES // len(layer.units), _BATCH_ROWS), 1)
    hidden = backend.zeros((tile, len(layer.units)), np.float32)
    tables = (backend.upload(np.asarray(table)) for table in layer)
    activate = twin(backend, __name__).bind_units(*tables, ACTIVATIONS.index(activation), hidden)
    tiles = [
        (start, features[start:], readout(hidden, results[start:])) for start in range(0, len(features), tile)
    ]

    def step(hops: int) -> None:
        for start, rows, read_out in tiles:
            if start < hops:
                activate(rows, min(tile, hops - start))
                read_out(min(tile, hops - start))

    return step


def apply(
    backend: Backend, bind: Callable[[Array, Array], Step], rows: Array, outputs: int
) -> NDArray[np.float32]:
    """(rows, outputs) on the host, from the step `bind(features, results)`. `rows` may be anywhere."""
    with backend.batch():
        features, results = checked_rows(backend, rows), backend.zeros((len(rows), outputs), np.float32)
        step = bind(features, results)
        step(len(rows))
        return backend.download(results)
