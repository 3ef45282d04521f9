import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from nervelane.kernels.ops.kmeans import Clusters


def runs(
    rows: NDArray[np.float32], starts: Sequence[NDArray[np.float32]], max_iterations: int, tolerance: float
) -> Iterator[Clusters]:
    for start in starts:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # Of clusters that stay empty.
            fit = KMeans(len(start), init=start, n_init=1, max_iter=max_iterations, tol=tolerance).fit(rows)
        yield Clusters(fit.cluster_centers_, fit.labels_, float(fit.inertia_), int(fit.n_iter_))
