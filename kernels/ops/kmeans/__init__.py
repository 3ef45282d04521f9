"""k-means by Lloyd's steps, with scikit-learn's rules for stopping and for empty clusters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend, twin

_MOST_SEEDING_ROWS = 20_000


class Clusters(NamedTuple):
    """Each row belongs to its nearest centre, or the first of equals."""

    centres: NDArray[np.float32]
    """(clusters, width)"""
    labels: NDArray[np.int32]
    inertia: float
    """The sum of the squared distances."""
    iterations: int


def starts(rows: NDArray[np.float32], clusters: int, count: int, seed: int) -> list[NDArray[np.float32]]:
    """`count` sets of first centres, by k-means++ on a sample of the rows."""
    from sklearn.cluster import kmeans_plusplus

    random = np.random.default_rng(seed)
    sample = rows[random.choice(len(rows), min(len(rows), max(_MOST_SEEDING_ROWS, clusters)), replace=False)]
    return [
        kmeans_plusplus(sample.astype(np.float64), clusters, random_state=state)[0].astype(np.float32)
        for state in random.integers(2**32, size=count).tolist()
    ]


def cluster(
    backend: Backend,
    rows: NDArray[np.float32],
    first_centres: Sequence[NDArray[np.float32]],
    *,
    max_iterations: int = 300,
    tolerance: float = 1e-4,
) -> Clusters:
    """The tightest of the clusterings of `rows`, (rows, width), from each set of first centres.

    A run stops when its centres' squared moves add up to at most `tolerance` times the mean variance.
    """
    runs = twin(backend, __name__).runs(rows, first_centres, max_iterations, tolerance)
    return min(runs, key=lambda run: run.inertia)
