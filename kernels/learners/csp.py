"""Common spatial patterns: the mixtures of channels whose power differs most between classes.

For more than two classes it follows Grosse-Wentrup and Buss (2008).
"""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import covariance, gather, project, tangent

Matrices = NDArray[np.float64]

_LEAST_VARIANCE_SHARE = 1e-7
_MOST_STEPS, _TOLERANCE = 1000, 1e-6


def bind(space: Workspace, filters: Matrices, source: Array, features: Array, column: int) -> Step:
    """Write the log variance of each of `filters`, (components, channels), to `features[window, column:]`."""
    count = len(filters)
    mixed, covariances = space.ring(count), space.rows(count, count, dtype=np.float64)
    diagonal = np.arange(count) * (count + 1)
    variances = gather.bind(space.backend, diagonal, covariances, features, column, log_floor=tangent.FLOOR)
    mix = project.bind(space, filters, source, mixed)
    return in_order([mix, covariance.bind(space, mixed, covariances), variances])


def fit(covariances: Matrices, components: int, shrinkage: float) -> Matrices:
    """(components, channels), the best first, from each class's covariance. Each has a mean variance of 1.

    Directions without signal, which a reference, a flat channel or a removed artifact leaves, get no weight.
    Filters beyond the rank are 0.
    """
    values, axes = np.linalg.eigh(covariances.mean(axis=0))
    kept = values > max(_LEAST_VARIANCE_SHARE * values[-1], 1e-30)
    filters, rank = np.zeros((components, len(values))), int(kept.sum())
    if rank == 0:
        return filters
    values, axes = values[kept], axes[:, kept]
    reduced = axes.T @ covariances @ axes
    levels = np.trace(reduced, axis1=1, axis2=2)[:, None, None] / rank
    reduced = (1 - shrinkage) * reduced + shrinkage * levels * np.eye(rank)
    scales = reduced.mean(axis=0).diagonal() ** -0.5
    # The last term is for a direction that is flat in one class alone.
    white = reduced * scales * scales[:, None] + 1e-9 * np.eye(rank)

    rotation = np.linalg.eigh(white[0])[1].T if len(white) == 2 else _diagonalise(white)
    variances = np.einsum("ij,cjk,ik->ci", rotation, white, rotation, optimize=True)
    rotation /= np.sqrt(variances.mean(axis=0))[:, None]
    variances /= variances.mean(axis=0)
    if len(white) == 2:
        worth = np.abs(variances[0] - 1)
    else:  # Their approximation of the mutual information with the class.
        worth = -np.log(variances).mean(axis=0) / 2 - 3 / 16 * (variances**2 - 1).mean(axis=0) ** 2
    best = np.argsort(-worth, kind="stable")[:components]
    filters[: len(best)] = (rotation[best] * scales) @ axes.T
    return filters


def _diagonalise(matrices: Matrices) -> Matrices:
    """Rows that nearly diagonalise all matrices: Pham's criterion, by the steps of Ablin et al. (2019)."""
    size = matrices.shape[1]
    rows = np.linalg.eigh((matrices @ matrices).mean(axis=0))[1].T
    turned = rows @ matrices @ rows.T
    for _ in range(_MOST_STEPS):
        variances = turned.diagonal(axis1=1, axis2=2)
        gradient = (turned / variances[:, :, None]).mean(axis=0) - np.eye(size)
        if np.abs(gradient).max() < _TOLERANCE:
            break
        bends = (variances[:, None, :] / variances[:, :, None]).mean(axis=0)
        direction = (gradient.T - gradient * bends.T) / np.maximum(bends * bends.T - 1, 1e-9)
        for stride in 0.5 ** np.arange(30):
            move = np.eye(size) + stride * direction
            tried = move @ turned @ move.T
            growth = np.log(tried.diagonal(axis1=1, axis2=2) / variances).mean(axis=0).sum()
            if growth < 2 * np.linalg.slogdet(move)[1]:
                rows, turned = move @ rows, tried
                break
        else:
            break
    return rows
