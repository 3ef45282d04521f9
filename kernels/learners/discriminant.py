"""Linear discriminant analysis with equal priors. The same code runs on NumPy's and CuPy's arrays."""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend

_RIDGE = 1e-10  # Keeps features that are sums of others solvable without shrinkage.


def fit(
    backend: Backend, features: Array, labels: NDArray[np.int64], classes: int, shrinkage: float | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The weights, (classes, width), and the biases, for standardised float64 `features` on the back end.

    The pooled covariance is the mean of the classes', each shrunk by `shrinkage`, or with None by the
    estimate of Ledoit and Wolf (2004).
    """
    width = features.shape[1]
    means, pooled = backend.zeros((classes, width), np.float64), backend.zeros((width, width), np.float64)
    diagonal = (backend.upload(np.arange(width)),) * 2
    for label in range(classes):
        members = features[backend.upload(np.flatnonzero(labels == label))]
        means[label] = members.mean(axis=0)
        members -= means[label]
        covariance = members.T @ members / len(members)
        variances = covariance.diagonal()
        if shrinkage is None:
            units = np.where(variances > 1e-20, variances, 1.0)
            share = _ledoit_wolf(members, covariance, units)
        else:
            units, share = np.ones_like(variances), shrinkage
        # In place, since with thousands of features each such matrix takes some 100 MB.
        target = share * (variances / units).mean() * units
        covariance *= 1 - share
        covariance[diagonal] += target
        pooled += covariance
        del members, covariance, variances
    pooled /= classes
    pooled[diagonal] += _RIDGE
    weights = backend.download(np.linalg.solve(pooled, means.T)).T
    return weights, -np.sum(weights * backend.download(means), axis=1) / 2


def _ledoit_wolf(centred: Array, covariance: Array, units: Array) -> float:
    """The best shrinkage for features that are measured in `units` of variance."""
    count, width = centred.shape
    squares = covariance**2
    squares /= units
    squares /= units[:, None]
    square = float(squares.sum())
    del squares
    spread = square - float((covariance.diagonal() / units).sum()) ** 2 / width
    noise = (float(((centred**2 @ (1 / units)) ** 2).mean()) - square) / count
    return min(max(noise / spread, 0), 1) if spread > 0 else 0
