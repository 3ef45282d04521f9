"""Grows decision trees. The single tree, forests, AdaBoost and gradient boosting all use this."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, checked_rows, twin
from nervelane.kernels.ops.trees import Trees


class Growth(NamedTuple):
    """How trees are grown."""

    cuts: Literal["exact", "best", "random"]
    """The best cut between any two values, the best between bins, or a random one for each candidate."""
    max_depth: int | None = None
    min_leaf_rows: int = 1
    candidates: int | None = None
    """How many features a node draws. By default it tries all, as the exact search always does."""
    penalty: float = 0.0
    """Boosting's λ. A leaf is its rows' weighted sum over their weight plus this."""
    min_leaf_weight: float = 0.0
    min_gain: float = -np.inf


class TrainingRows(NamedTuple):
    """Rows to learn from, or to hold out."""

    rows: Array
    """(rows, features), on the host or the device."""
    answers: NDArray[Any]
    """(rows,) class numbers, or (rows, outputs) values."""
    weights: NDArray[np.float64]
    """(rows,), all over 0."""

    def part(self, chosen: NDArray[np.int64]) -> "TrainingRows":
        """The rows with these numbers."""
        return TrainingRows(self.rows[chosen], self.answers[chosen], self.weights[chosen])


class Targets(NamedTuple):
    """What the trees learn, in the back end's memory: one of `labels` and `values`."""

    outputs: int
    labels: Array | None = None
    """(rows,) int32, from 0 to `outputs - 1`."""
    values: Array | None = None
    """(1 or trees, rows, outputs) float32."""


class Grown(NamedTuple):
    """Trees, and what each of their splits achieved."""

    trees: Trees
    gains: NDArray[np.float32]
    """(splits,) the fall in weighted impurity, or in boosting's loss."""

    def importances(self, width: int) -> NDArray[np.float64]:
        """Each feature's share of all gains."""
        sums = np.bincount(self.trees.feature, self.gains, width).astype(np.float64)
        return sums / (sums.sum() or 1)


class Grower(Protocol):
    """Rows that are sorted or binned once, for many trees."""

    def grow(self, targets: Targets, weights: Array) -> Grown:
        """A tree for each row of `weights`, (trees, rows) float32. Exact cuts take one row, all over 0."""


def grower(backend: Backend, rows: Array, growth: Growth) -> Grower:
    """For `rows` from `checked_rows`, and exact or best cuts among all features."""
    return twin(backend, __name__).grower(rows, growth)


def targets_of(backend: Backend, answers: NDArray[np.generic], classes: int | None) -> Targets:
    """From (rows,) labels of `classes` classes, or with None from (rows, outputs) values."""
    if classes is not None:
        return Targets(classes, labels=backend.upload(answers.astype(np.int32)))
    return Targets(answers.shape[1], values=backend.upload(answers[None].astype(np.float32)))


def grow_forest(
    backend: Backend,
    data: TrainingRows,
    *,
    classes: int | None,
    growth: Growth,
    trees: int = 1,
    bootstrap: bool = False,
    seed: int = 0,
) -> Grown:
    """A forest, or with exact cuts one tree, for `classes` classes or with None for regression."""
    rows, answers, weights = data
    with backend.batch():
        rows, targets = checked_rows(backend, rows), targets_of(backend, answers, classes)
        scaled = backend.upload(np.ldexp(weights, 1 - np.frexp(weights.max())[1]))  # Exact, within float32.
        if growth.cuts == "exact":
            return grower(backend, rows, growth).grow(targets, as_weights(scaled)[None])
        return twin(backend, __name__).forest(rows, targets, scaled, growth, trees, bootstrap, seed)


def balanced_weights(labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """Weights with a mean of 1 that give every class the same total."""
    counts = np.bincount(labels)
    return len(labels) / (np.count_nonzero(counts) * counts[labels])


def as_weights(weights: Array) -> Array:
    """Weights in float32, with none rounded to 0."""
    return np.maximum(weights, 1e-30).astype(np.float32)


def joined(parts: Sequence[Grown]) -> Grown:
    """All the trees of `parts` as one plain forest, in order."""
    if len(parts) == 1:
        return parts[0]
    roots, children, splits, leaves = [], [], 0, 0
    for trees, _ in parts:
        roots.append(np.where(trees.roots < 0, trees.roots - leaves, trees.roots + splits))
        children.append(np.where(trees.children < 0, trees.children - leaves, trees.children + splits))
        splits, leaves = splits + len(trees.feature), leaves + len(trees.leaves)
    forest = Trees(
        np.concatenate(roots),
        np.concatenate([part.trees.feature for part in parts]),
        np.concatenate([part.trees.threshold for part in parts]),
        np.concatenate(children),
        np.concatenate([part.trees.leaves for part in parts]),
    )
    return Grown(forest, np.concatenate([part.gains for part in parts]))
