"""Trains a perceptron with one hidden layer of ReLU units, by Adam (Kingma and Ba, 2015).

The loss, the first weights and the order of the rows are scikit-learn's, so both back ends take its steps.
"""

from typing import NamedTuple

import numpy as np

from nervelane.kernels.backends import Backend, checked_rows, twin
from nervelane.kernels.errors import DataError
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.kernels.ops.network import Layer, Network

MOST_UNITS = 4096
DIVERGED = (
    "The perceptron's weights grew without bound. Lower the learning rate, or standardise the features."
)


class Options(NamedTuple):
    """`penalty` is the L2 strength, per batch."""

    units: int
    epochs: int
    batch: int
    learning_rate: float
    penalty: float
    seed: int


def fit(backend: Backend, data: TrainingRows, classes: int | None, options: Options) -> Network:
    """A network for the activation `relu`. Its softmax tells `classes` apart. With None, it regresses."""
    answers, mean, deviations = data.answers, np.zeros(1), np.ones(1)
    if not classes:  # Adam's steps have one size, whatever the outputs' units.
        mean = np.average(answers, axis=0, weights=data.weights)
        deviations = np.sqrt(np.average((answers - mean) ** 2, axis=0, weights=data.weights))
        answers = ((answers - mean) / np.where(deviations > 0, deviations, 1)).astype(np.float32)
    with backend.batch():
        ready = TrainingRows(checked_rows(backend, data.rows), answers, data.weights)
        batch = min(options.batch, len(answers))
        first, second = twin(backend, __name__).fit(ready, classes, options._replace(batch=batch))
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise DataError(DIVERGED)
    second = second * deviations[:, None]
    if classes == 2:  # One output is the second class's margin over the first.
        second = np.pad(second, ((1, 0), (0, 0)))
    weights = np.ascontiguousarray(second[:, :-1])
    return Network(Layer.unscaled(first[:, :-1], first[:, -1]), weights, second[:, -1] + mean)
