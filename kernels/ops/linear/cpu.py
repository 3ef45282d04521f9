import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled


@compiled("void(f4[:, ::1], f8[:, ::1], f8[::1], f4[:, ::1], f8[::1], b1, i8)")
def _linear(
    features: Array, weights: Array, bias: Array, scores: Array, margins: Array, softmax: bool, hops: int
) -> None:
    classes, width = weights.shape
    for window in range(hops):
        for target in range(classes):
            margin = bias[target]
            for index in range(width):
                margin += weights[target, index] * features[window, index]
            margins[target] = scores[window, target] = margin
        if not softmax:
            continue
        largest, total = margins[0], 0.0
        for margin in margins:
            largest = margin if margin > largest else largest
        for target in range(classes):
            margins[target] = np.exp(margins[target] - largest)
            total += margins[target]
        for target in range(classes):
            scores[window, target] = margins[target] / total


def bind(weights: Array, bias: Array, softmax: bool, features: Array, scores: Array) -> Step:
    margins = np.zeros(len(bias))
    return lambda hops: _linear(features, weights, bias, scores, margins, softmax, hops)
