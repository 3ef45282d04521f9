"""A linear classifier with a softmax: LDA and logistic regression."""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backend import Array, Backend, Step, twin


def bind(
    backend: Backend, weights: NDArray[np.float64], bias: NDArray[np.float64], features: Array, scores: Array
) -> Step:
    """Write softmax(weights @ row + bias) to `scores`, (windows, classes). `weights` is (classes, width)."""
    step: Step = twin(backend, __name__).bind(backend.upload(weights), backend.upload(bias), features, scores)
    return step
