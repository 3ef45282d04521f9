"""Runs a support vector machine with a Gaussian kernel. `smo` trains it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, Step, twin
from nervelane.kernels.ops import network


class Machine(NamedTuple):
    """Pairs of classes are in the order (0, 1), (0, 2), ... (1, 2), ... A margin over 0 is for the first."""

    layer: network.Layer
    """The support vectors, class by class."""
    ends: NDArray[np.int32]
    """(classes,) where each class's vectors end."""
    coefficients: NDArray[np.float64]
    """(classes - 1, vectors): a vector's, against each of the other classes."""
    bias: NDArray[np.float64]
    """(pairs,)"""
    slopes: NDArray[np.float64]
    """(pairs,) the log-odds for each unit of margin."""


def bind(
    backend: Backend,
    machine: Machine,
    features: Array,
    results: Array,
    *,
    coupled: bool = True,
    activation: network.Activation = "gaussian",
) -> Step:
    """Write probabilities to `results`, (windows, classes), or without `coupled` the pairs' margins.

    A class's probability is in proportion to 1 / (1 + the sum of the odds against it in its pairs), which is
    exact when the pairs agree (Price et al., 1995).
    """
    tables = (backend.upload(np.asarray(table)) for table in machine[1:])
    readout = twin(backend, __name__).bind_readout(*tables, coupled)
    return network.bind_layer(backend, machine.layer, activation, readout, features, results)
