from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled


@compiled("void(i4[::1], f4[:, ::1], f4[:, ::1], i8, i8)")
def _gather(chosen: Array, rows: Array, features: Array, column: int, hops: int) -> None:
    for window in range(hops):
        for index in range(len(chosen)):
            features[window, column + index] = rows[window, chosen[index]]


def bind(chosen: Array, rows: Array, features: Array, column: int) -> Step:
    return lambda hops: _gather(chosen, rows, features, column, hops)
