"""A cascade (Viola and Jones, 2001): stages of boosted stumps, each of which may reject a row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.kernels.errors import DataError
from nervelane.kernels.learners import adaboost
from nervelane.kernels.ops import growth, trees
from nervelane.kernels.ops.growth import Grown
from nervelane.kernels.ops.trees import Trees

_SLACK = 1e-4
"""Sums of a few stumps take few values, so rows lie exactly on a threshold. Rounding must not reject them."""


def fit(
    backend: Backend,
    rows: NDArray[np.float32],
    kinds: NDArray[np.int64],
    groups: NDArray[Any],
    *,
    rounds: Sequence[int],
    recall: float,
) -> Trees:
    """Trees with an output for each stage. A row passes if none is below 0.

    `kinds` is 0 for the rows to reject. Of each other kind, a share `recall` passes when it is held out.
    The groups are dealt into two halves. Each stage is the mean of one fit to each half, and its threshold is
    set on the scores that each fit gives the other half. Later stages learn from the rows that still pass,
    and are left out when none is left to reject.
    """
    wanted, second = kinds > 0, _halves(kinds, groups)
    if any(len(np.unique(wanted[half])) < 2 for half in (second, ~second)):
        raise DataError("A cascade needs each side, to pass and to reject, in at least two groups of rows.")
    passing = np.ones(len(rows), bool)
    parts: list[Grown] = []
    thresholds: list[float] = []
    for count in rounds:
        if any(len(np.unique(wanted[passing & half])) < 2 for half in (second, ~second)):
            break
        try:
            halves = (passing & ~second, passing & second)
            fits = [_boost(backend, rows, wanted, half, count) for half in halves]
        except DataError:  # What is left can't be told apart.
            if parts:
                break
            raise
        both = np.hstack([2 * trees.predict(backend, fit.trees._replace(mean=False), rows) for fit in fits])
        # A row to reject stays for the next stage if either fit would pass it, since their mean then may.
        scores = np.where(wanted, np.where(second, both[:, 0], both[:, 1]), both.max(axis=1))
        scores[~passing] = -np.inf
        # Recalls multiply. A stage may also use what the earlier ones left of their share.
        share = recall ** ((len(thresholds) + 1) / len(rounds))
        lowest = min(_reached_by(share, scores[kinds == kind]) for kind in np.unique(kinds[wanted]))
        thresholds.append(lowest - _SLACK)
        passing &= scores >= thresholds[-1]
        parts += fits
    stages = np.repeat(np.arange(len(parts), dtype=np.int32) // 2, [len(part.trees.roots) for part in parts])
    return growth.joined(parts).trees._replace(adds_to=stages, bias=-np.array(thresholds), mean=False)


def _halves(kinds: NDArray[np.int64], groups: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each row is in the second half. The groups of each kind alternate."""
    _, group_of = np.unique(groups, return_inverse=True)
    kind_of = np.zeros(group_of.max() + 1, np.int64)
    np.maximum.at(kind_of, group_of, kinds)
    return np.asarray(np.argsort(np.argsort(kind_of, kind="stable"))[group_of] % 2 == 1)


def _boost(
    backend: Backend,
    rows: NDArray[np.float32],
    wanted: NDArray[np.bool_],
    among: NDArray[np.bool_],
    rounds: int,
) -> Grown:
    """Stumps whose leaves add up to between -1/2 and 1/2."""
    chosen = np.concatenate([np.flatnonzero(among & (wanted == side)) for side in (False, True)])
    labels = wanted[chosen].astype(np.int64)
    weights = growth.balanced_weights(labels)
    stumps, gains = adaboost.fit(backend, rows[chosen], labels, weights, rounds=rounds).grown
    votes = stumps.leaves[:, 1:] - stumps.leaves[:, :1]
    # Both leaves of a stump have its say, and a stump that found no split is a single leaf.
    says = np.abs(votes[~np.r_[stumps.children[:, 0], stumps.roots[stumps.roots < 0]]])
    return Grown(Trees(*stumps[:4], votes / (2 * says.sum())), gains)


def _reached_by(share: float, scores: NDArray[np.float64]) -> float:
    """The highest value that this share of the scores reach."""
    return float(np.sort(scores)[-max(int(np.ceil(share * len(scores) - 1e-9)), 1)])
