"""Makes a classifier's margins into probabilities that hold on rows it didn't learn from."""

import numpy as np
from numpy.typing import NDArray

_LEAST = 1e-3
_PRIOR = 1e-3  # A faint pull toward 1, for margins that say nothing.


def sharpness(margins: NDArray[np.float64], labels: NDArray[np.int64], weights: NDArray[np.float64]) -> float:
    """The factor by which `margins`, (rows, classes), give the likeliest softmax. It changes no row's order.

    The targets are softened as in Platt (1999), so that margins without an error don't give certainty.
    """
    rows, classes = margins.shape
    if rows == 0:
        return 1.0
    below = np.ascontiguousarray(margins.T)
    below = below - below.max(axis=0)
    weights, doubt = weights / weights.mean(), classes / (rows + classes**2)
    wanted = weights @ ((1 - doubt) * below[labels, np.arange(rows)] + doubt * below.mean(axis=0))
    factor, low, high = 1.0, 0.0, np.inf
    for _ in range(100):
        odds = np.exp(factor * below)
        totals, moments = odds.sum(axis=0), odds * below
        means, squares = moments.sum(axis=0) / totals, (moments * below).sum(axis=0) / totals
        slope = weights @ means - wanted + _PRIOR * (factor - 1)
        step = slope / (weights @ (squares - means**2) + _PRIOR)
        if abs(step) < 1e-5 * factor or high < _LEAST:
            break
        low, high = (low, factor) if slope > 0 else (factor, high)
        factor = factor - step if low < factor - step < high else (low + high) / 2
    return max(float(factor), _LEAST)
