"""AdaBoost for any number of classes: SAMME (Zhu et al., 2009), on exactly grown trees."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, checked_rows
from nervelane.kernels.errors import DataError
from nervelane.kernels.ops import growth, trees
from nervelane.kernels.ops.growth import Grown, Growth


class Boosted(NamedTuple):
    """The rounds of a fit."""

    grown: Grown
    """Each leaf gives its tree's say to one class. The softmax of the sums estimates the probabilities."""
    says: NDArray[np.float64]
    """(trees,) each tree's weight in the vote."""
    errors: NDArray[np.float64]
    """(trees,) each tree's weighted error in its round."""


def fit(
    backend: Backend,
    rows: Array,
    labels: NDArray[np.int64],
    weights: NDArray[np.float64],
    *,
    rounds: int,
    rate: float = 1.0,
    max_depth: int = 1,
) -> Boosted:
    """Boost on (rows, features). Every label from 0 to the greatest is present, and `weights` are over 0."""
    classes = int(labels.max()) + 1
    parts: list[Grown] = []
    says, errors = [], []
    with backend.batch():
        rows, targets = checked_rows(backend, rows), growth.targets_of(backend, labels, classes)
        grower = growth.grower(backend, rows, Growth("exact", max_depth))
        shares, answers = backend.upload(weights / weights.sum()), backend.zeros((len(rows), 1), np.float32)
        while len(parts) < rounds:
            tree, gains = grower.grow(targets, growth.as_weights(shares)[None])
            votes = tree.leaves.argmax(axis=1)
            ask = trees.bind(backend, tree._replace(leaves=votes[:, None].astype(np.float32)), rows, answers)
            ask(len(rows))
            wrong = answers[:, 0] != targets.labels
            error = float((shares * wrong).sum())
            if error > 0 and error >= 1 - 1 / classes - 1e-12:
                break
            say = rate * math.log((1 - error) / error * (classes - 1)) if error > 0 else 1.0
            leaves = np.float32(say) * (votes[:, None] == np.arange(classes))
            parts.append(Grown(tree._replace(leaves=leaves), gains * np.float32(say / (gains.sum() or 1))))
            says.append(say)
            errors.append(error)
            if error == 0:
                break
            # Lowering the right rows' weights can't overflow, and comes to the same as raising the others.
            shares = np.where(wrong, shares, shares * math.exp(-say))
            shares /= shares.sum()
    if not parts:
        raise DataError("AdaBoost's first tree is no better than chance. Check that the features vary.")
    forest, gains = growth.joined(parts)
    if errors == [0]:  # With a say of 1, a flawless first tree would never be confident.
        forest.leaves[:] *= math.log(len(labels) * classes)
    whole = Grown(forest._replace(mean=False, transform=trees.Transform.SOFTMAX), gains)
    return Boosted(whole, np.array(says), np.array(errors))
