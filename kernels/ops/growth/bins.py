"""Where each feature is cut into bins. The same code runs on NumPy's and CuPy's arrays."""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array

BINS = 256
_MOST_SAMPLED = 16_384


def sample_of(rows: int) -> NDArray[np.int64]:
    """The rows from which the bins are found."""
    if rows <= _MOST_SAMPLED:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, _MOST_SAMPLED, replace=False))


def find_fences(ordered: Array, numbers: Array) -> Array:
    """(features, BINS + 1) float32. Bin b holds the values over fence b and up to fence b + 1.

    `ordered` is (features, sample), each row sorted, and `numbers` counts from 0 to max(features, BINS).
    Each distinct value gets a bin where there are enough, and otherwise the bins hold equal shares. Inner
    fences lie midway between values, the outer ones are the extremes, and some bins may be empty.
    """
    features, sample = ordered.shape
    ranks = np.zeros_like(ordered, np.int64)
    ranks[:, 1:] = ordered[:, 1:] > ordered[:, :-1]
    ranks[1:, 0] = BINS + 1  # Keeps the features apart in one rising sequence.
    flat = ranks.ravel().cumsum()
    ranks = flat.reshape(features, sample)
    fence = numbers[: BINS + 1]
    starts = numbers[:features, None] * sample
    few = ranks[:, -1:] - ranks[:, :1] < BINS
    quantile_ranks = ranks[:, np.maximum(fence * sample // BINS - 1, 0)] + (fence > 0)
    above = np.searchsorted(flat, np.where(few, ranks[:, :1] + fence, quantile_ranks))
    low, high = (ordered.ravel()[np.clip(place, starts, starts + sample - 1)] for place in (above - 1, above))
    middle = low / 2 + high / 2
    return np.where((middle < high) & (middle >= low), middle, low)
