"""Cross-validated LDA for many subsets of the features at once: the fitness of a genetic search.

Each split's class means and covariance are computed once, for all features. A subset's LDA then needs only
a small system cut out of them. It is the classifier `lda` with a fixed shrinkage: standardised features, and
the same weight for every class.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, twin

MARGIN_UNIT = 1 << 20
"""Margins are summed as integers, so the order doesn't matter."""
RIDGE = 1e-9
"""Keeps a system of flat features solvable."""

Split = tuple[NDArray[np.int64], NDArray[np.int64]]
"""The rows to fit to, and the rows to test on."""


class Statistics(NamedTuple):
    """What the kernels read. All of it is standardised by each split's own training rows."""

    covariances: Array
    """(splits, features, features) float64, within the classes."""
    means: Array
    """(splits, classes, features) float64"""
    present: Array
    """(splits, classes) uint8. A class without training rows is never predicted."""
    tests: Array
    """(features, test rows) float32, with one split after another."""
    labels: Array
    """(test rows,) int32"""
    edges: Array
    """(splits + 1,) int32: where each split's test rows start."""


class Scores(NamedTuple):
    """One value for each subset, over the test rows of all splits, with the same weight for every class."""

    accuracy: NDArray[np.float64]
    margin: NDArray[np.float64]
    """The mean of m / (1 + |m|), where m is the true class's log odds over the best other class.

    It still tells subsets apart when all of them are always right.
    """


class SubsetScorer:
    """`features` is (rows, width), and `labels` holds numbers from 0."""

    def __init__(
        self,
        backend: Backend,
        features: NDArray[np.float32],
        labels: NDArray[np.int64],
        splits: Sequence[Split],
        shrinkage: float,
    ) -> None:
        self._twin, self._shrinkage = twin(backend, __name__), shrinkage
        classes, width = int(labels.max()) + 1, features.shape[1]
        tested = labels[np.concatenate([test for _, test in splits])]
        edges = np.cumsum([0, *(len(test) for _, test in splits)])
        counts = np.array([np.bincount(labels[train], minlength=classes) for train, _ in splits])
        self._tested = np.bincount(tested, minlength=classes)
        assert self._tested.max() < 1 << 21, "the kernel counts a class's rows in 21 bits"
        self._statistics = known = Statistics(
            backend.zeros((len(splits), width, width), np.float64),
            backend.zeros((len(splits), classes, width), np.float64),
            backend.upload((counts > 0).astype(np.uint8)),
            backend.zeros((width, len(tested)), np.float32),
            backend.upload(tested.astype(np.int32)),
            backend.upload(edges.astype(np.int32)),
        )
        everything = backend.upload(features)
        for split, (train, test) in enumerate(splits):
            rows, own = everything[backend.upload(train)].astype(np.float64), labels[train]
            shares = 1 / counts[split][own]
            averaging = np.zeros((classes + 1, len(train)))
            averaging[own, np.arange(len(train))], averaging[classes] = shares, 1 / len(train)
            weights = backend.upload(averaging)
            means = weights @ rows
            centre = means[classes]
            deviations = (weights[classes] @ (rows - centre) ** 2) ** 0.5
            # A feature that never varied must not get a weight from its rounding noise.
            scales = (deviations > 1e-6 * abs(centre) + 1e-9) / (deviations + 1e-300)
            rows -= means[backend.upload(own)]
            rows *= backend.upload(np.sqrt(shares / np.count_nonzero(counts[split])))[:, None]
            known.covariances[split] = (rows.T @ rows) * scales * scales[:, None]
            known.means[split] = (means[:classes] - centre) * scales
            standardised = (everything[backend.upload(test)] - centre) * scales
            known.tests[:, edges[split] : edges[split + 1]] = standardised.T

    def score(self, masks: NDArray[np.bool_]) -> Scores:
        """`masks` is (subsets, width), with at least one feature in each."""
        starts = np.concatenate([[0], np.cumsum(np.count_nonzero(masks, axis=1))]).astype(np.int32)
        columns = (np.flatnonzero(masks) % masks.shape[1]).astype(np.int32)
        # (2, subsets, classes): the rows that were right, and the sum of the margins.
        totals = self._twin.score(self._statistics, columns, starts, self._shrinkage)
        occurs = self._tested > 0
        accuracy, margin = (totals[:, :, occurs] / self._tested[occurs]).mean(axis=2)
        return Scores(accuracy, margin / MARGIN_UNIT)
