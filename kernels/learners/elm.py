"""Trains an extreme learning machine: fixed random tanh units, and ridge regression on them (Huang, 2006).

The work is two matrix products and a solve in float64, so the same code runs on NumPy's and CuPy's arrays.
"""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, checked_rows
from nervelane.kernels.learners.probabilities import sharpness
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.kernels.ops.network import Layer, Network

MOST_UNITS = 8192

_CHUNK_VALUES = 1 << 25
_RUN_ROWS, _CALIBRATION_ROWS = 64, 2048


def random_layer(width: int, units: int, seed: int) -> Layer:
    """Units whose input has a variance near 1 for standardised rows."""
    draws = 2 * np.random.default_rng(seed).random((units, width + 1), np.float32) - 1
    return Layer.unscaled(draws[:, :-1] * (2 / width) ** 0.5, draws[:, -1])


def fit(
    backend: Backend, data: TrainingRows, classes: int | None, units: int, penalty: float, seed: int
) -> Network:
    """A network for the activation `tanh`. Its softmax of `classes` is calibrated. None regresses."""
    layer = random_layer(data.rows.shape[1], units, seed)
    with backend.batch():
        rows, roots = checked_rows(backend, data.rows), backend.upload(np.sqrt(data.weights)[:, None])
        answers = backend.upload(data.answers)
        if classes:
            answers = answers[:, None] == backend.upload(np.arange(classes))
        answers = answers * roots
        # One more unit is always 1, and its weight is the bias.
        directions = backend.zeros((units + 1, rows.shape[1]), np.float64)
        offsets = np.r_[layer.offsets, np.inf]
        directions[:-1], offsets = backend.upload(layer.units), backend.upload(offsets)

        def hidden(chosen: Array) -> Array:
            values = rows[chosen].astype(np.float64) @ directions.T
            values += offsets
            np.tanh(values, out=values)
            values *= roots[chosen]
            return values

        gram, products = np.diag(backend.upload(np.r_[np.full(units, float(penalty)), 0])), 0.0
        for start in range(0, len(rows), _CHUNK_VALUES // units):
            chunk = slice(start, start + _CHUNK_VALUES // units)
            values = hidden(chunk)
            gram += values.T @ values
            products += values.T @ answers[chunk]
        if not classes:
            solution = backend.download(np.linalg.solve(gram, products))
        else:
            runs = _runs(data.answers)
            chosen = backend.upload(runs.ravel())
            solution, misses = _solve(backend, gram, products, hidden(chosen), answers[chosen], runs.shape[1])
            labels, weights = data.answers[runs.ravel()], data.weights[runs.ravel()]
            margins = np.eye(classes)[labels] - misses / np.sqrt(weights)[:, None]
            solution *= sharpness(margins, labels, weights)
    return Network(layer, solution[:-1].T.copy(), solution[-1].copy())


def _runs(labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """(runs, length) consecutive rows to hold out in turn. Single rows would leave their overlaps in."""
    length = int(np.clip(np.bincount(labels).min() // 3, 1, _RUN_ROWS))
    count = min(len(labels), _CALIBRATION_ROWS) // length
    return np.linspace(0, len(labels) - length, count).astype(np.int64)[:, None] + np.arange(length)


def _solve(
    backend: Backend, gram: Array, products: Array, hidden: Array, answers: Array, length: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The solution, and by how much each run's answers would be missed had it been left out.

    That takes no second fit: it is the run's residual, divided by what its block of the hat matrix leaves.
    """
    outputs, count = answers.shape[1], len(hidden) // length
    both = np.linalg.solve(gram, np.concatenate([products, hidden.T], axis=1))
    solution, shape = both[:, :outputs], (count, length, -1)
    hats = hidden.reshape(shape) @ both[:, outputs:].T.reshape(shape).transpose(0, 2, 1)
    residuals = (answers - hidden @ solution).reshape(shape)
    misses = np.linalg.solve(backend.upload((1 + 1e-9) * np.eye(length)) - hats, residuals)
    return backend.download(solution), backend.download(misses).reshape(-1, outputs)
