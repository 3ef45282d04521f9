import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled


@compiled(*(f"void(i4[::1], f{a}[:, ::1], f{b}[:, ::1], i8, f8, i8)" for a, b in ((4, 4), (4, 8), (8, 4))))
def _gather(chosen: Array, rows: Array, target: Array, column: int, log_floor: float, hops: int) -> None:
    for window in range(hops):
        for index in range(len(chosen)):
            value = rows[window, chosen[index]]
            target[window, column + index] = np.log(value + log_floor) if log_floor else value


def bind(chosen: Array, rows: Array, target: Array, column: int, log_floor: float) -> Step:
    return lambda hops: _gather(chosen, rows, target, column, log_floor, hops)
