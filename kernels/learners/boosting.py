"""Gradient-boosted trees with XGBoost's second-order objective (Chen and Guestrin, 2016).

A tree for the gradients g and Hessians h is a regression tree on -g / h with the weights h.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, checked_rows
from nervelane.kernels.errors import DataError
from nervelane.kernels.ops import growth, trees
from nervelane.kernels.ops.growth import Grown, Growth, Targets, TrainingRows

_LEAST_HESSIAN = 1e-16
_LEAST_GAIN = 1e-6  # As in XGBoost. Smaller gains are rounding errors.


class Boosting(NamedTuple):
    """The settings, which mean what they do in XGBoost."""

    rounds: int = 100
    rate: float = 0.3
    max_depth: int = 6
    penalty: float = 1.0
    """λ"""
    min_gain: float = 0.0
    """Gamma."""
    min_leaf_weight: float = 1.0
    """The least sum of Hessians in a leaf."""
    patience: int = 10
    """With held-out rows, stop after this many rounds without a lower loss on them."""


class Boosted(NamedTuple):
    """The trees up to the best round."""

    grown: Grown
    rounds: int
    losses: list[float]
    """On the held-out rows, after each round that ran: the mean log loss or squared error."""


def fit(
    backend: Backend,
    data: TrainingRows,
    settings: Boosting,
    *,
    classes: int | None,
    held_out: TrainingRows | None = None,
) -> Boosted:
    """Boost for `classes` classes, or with None for regression."""
    bias = _first_margins(data, classes)
    least_gain = max(settings.min_gain, _LEAST_GAIN if classes else 0)
    rules = Growth(
        "best", settings.max_depth, 1, None, settings.penalty, settings.min_leaf_weight, least_gain
    )
    # Two classes need one margin. It is the second's, and the first's stays 0.
    adds_to = np.arange(classes == 2, len(bias), dtype=np.int32)
    parts: list[Grown] = []
    losses: list[float] = []
    with backend.batch(), np.errstate(over="ignore", invalid="ignore"):
        learning = _Margins(backend, data, bias, classes)
        watched = _Margins(backend, held_out, bias, classes) if held_out else None
        grower = growth.grower(backend, learning.rows, rules)
        while len(parts) < settings.rounds:
            forest, gains = grower.grow(*learning.next_targets())
            forest = forest._replace(leaves=forest.leaves * np.float32(settings.rate))
            if not np.isfinite(forest.leaves).all():
                raise DataError("Boosting diverged. Lower the learning rate, or raise the penalty.")
            parts.append(Grown(forest, gains))
            step = forest._replace(adds_to=adds_to, bias=np.zeros_like(bias), mean=False)
            learning.add(step)
            if watched:
                watched.add(step)
                losses.append(watched.loss())
                if len(losses) - 1 - np.argmin(losses) >= settings.patience:
                    break
    rounds = int(np.argmin(losses)) + 1 if losses else len(parts)
    forest, gains = growth.joined(parts[:rounds])
    transform = trees.Transform.SOFTMAX if classes else trees.Transform.IDENTITY
    forest = forest._replace(adds_to=np.tile(adds_to, rounds), bias=bias, mean=False, transform=transform)
    return Boosted(Grown(forest, gains), rounds, losses)


def _first_margins(data: TrainingRows, classes: int | None) -> NDArray[np.float64]:
    """The best constant answer."""
    if classes is None:
        return np.asarray(np.average(data.answers, axis=0, weights=data.weights), np.float64)
    logs = np.log(np.maximum(np.bincount(data.answers, data.weights, classes) / data.weights.sum(), 1e-12))
    return np.asarray(logs - (logs[0] if classes == 2 else logs.mean()))


class _Margins:
    """What the trees so far say of some rows, as (outputs, rows) on the back end."""

    def __init__(
        self, backend: Backend, data: TrainingRows, bias: NDArray[np.float64], classes: int | None
    ) -> None:
        self._backend, self._classes = backend, classes
        self.rows = checked_rows(backend, data.rows)
        self._weights = backend.upload(growth.as_weights(data.weights))
        # In regression the margins leave the bias out, so that a large offset costs no precision.
        wanted = (data.answers - bias).T if classes is None else data.answers == np.arange(classes)[:, None]
        self._wanted = backend.upload(wanted).astype(np.float32)
        self._margins = backend.zeros(wanted.shape, np.float32)
        if classes:
            self._margins += backend.upload(bias[:, None].astype(np.float32))
        self._added = backend.zeros(wanted.shape[::-1], np.float32)

    def add(self, step: trees.Trees) -> None:
        trees.bind(self._backend, step, self.rows, self._added)(len(self.rows))
        self._margins += self._added.T

    def next_targets(self) -> tuple[Targets, Array]:
        """The values and the weights of the next round's trees."""
        if self._classes is None:
            steps, hessians = self._wanted - self._margins, np.ones_like(self._margins)
        else:
            first = int(self._classes == 2)
            shares = self._probabilities()[first:]
            # For a softmax, XGBoost doubles the Hessian's diagonal, which then bounds the whole matrix.
            hessians = np.maximum((1 if first else 2) * shares * (1 - shares), np.float32(_LEAST_HESSIAN))
            steps = (self._wanted[first:] - shares) / hessians
        return Targets(1, values=steps[:, :, None]), hessians * self._weights

    def loss(self) -> float:
        if self._classes is None:
            each = ((self._wanted - self._margins).astype(np.float64) ** 2).mean(axis=0)
        else:
            each = -np.log(np.maximum((self._probabilities() * self._wanted).sum(axis=0), np.float32(1e-30)))
        return float((each * self._weights).sum(dtype=np.float64) / self._weights.sum(dtype=np.float64))

    def _probabilities(self) -> Array:
        powers = np.exp(self._margins - self._margins.max(axis=0))
        return powers / powers.sum(axis=0)
