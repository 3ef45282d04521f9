import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.ops.tangent import FLOOR


@compiled("void(i4[::1], f8[:, ::1], f4[:, ::1], i8, b1, i8)")
def _entries(places: Array, matrices: Array, features: Array, column: int, log: bool, hops: int) -> None:
    for window in range(hops):
        for index in range(len(places)):
            value = matrices[window, places[index]]
            features[window, column + index] = np.log(value + FLOOR) if log else value


def bind(places: Array, matrices: Array, features: Array, column: int, log: bool) -> Step:
    return lambda hops: _entries(places, matrices, features, column, log, hops)
