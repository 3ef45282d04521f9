"""A linear map of a row of features. With a softmax, that is LDA and logistic regression."""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, Step, twin


def bind(
    backend: Backend,
    weights: NDArray[np.float64],
    bias: NDArray[np.float64],
    features: Array,
    scores: Array,
    *,
    softmax: bool = True,
) -> Step:
    """Write `weights @ row + bias`, or its softmax, to `scores`. `weights` is (outputs, width)."""
    tables = backend.upload(weights), backend.upload(bias)
    return twin(backend, __name__).bind(*tables, softmax, features, scores)
