import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled


@compiled("void(f4[:, :, ::1], f4[:, ::1], i8)")
def _measure(vectors: Array, squares: Array, hops: int) -> None:
    for window in range(hops):
        for target in range(vectors.shape[1]):
            total = 0.0
            for value in vectors[window, target]:
                total += np.float64(value) * value
            squares[window, target] = total


def bind(vectors: Array, squares: Array) -> Step:
    return lambda hops: _measure(vectors, squares, hops)
