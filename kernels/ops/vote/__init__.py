"""The soft vote of an ensemble's members."""

from collections.abc import Sequence

import numpy as np

from nervelane.kernels.backends import Array, Backend, Step, twin


def bind(backend: Backend, weights: Sequence[float], scores: Array, probabilities: Array) -> Step:
    """Write the weighted mean of `scores`, (members, windows, classes), to `probabilities`."""
    shares = backend.upload(np.array(weights, np.float64) / sum(weights))
    return twin(backend, __name__).bind(shares, scores, probabilities)
