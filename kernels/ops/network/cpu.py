from collections.abc import Callable

import numpy as np

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.ops.network import ACTIVATIONS

_RELU, _TANH, _GAUSSIAN = range(len(ACTIVATIONS))


@compiled("void(f4[:, ::1], f4[::1], f4[::1], f4[:, ::1], f4[::1], f4[:, ::1], i8, i8)")
def _activate(
    features: Array,
    centre: Array,
    scales: Array,
    columns: Array,
    offsets: Array,
    hidden: Array,
    activation: int,
    count: int,
) -> None:
    for window in range(count):
        sums = hidden[window]
        sums.fill(0)
        for feature in range(len(columns)):
            value, column = (features[window, feature] - centre[feature]) * scales[feature], columns[feature]
            if activation == _GAUSSIAN:
                for unit in range(len(sums)):
                    sums[unit] += (value - column[unit]) * (value - column[unit])
            else:
                for unit in range(len(sums)):
                    sums[unit] += value * column[unit]
        for unit in range(len(sums)):
            if activation == _GAUSSIAN:
                value = np.exp(-offsets[unit] * sums[unit])
            elif activation == _TANH:
                value = np.tanh(sums[unit] + offsets[unit])
            else:
                value = max(sums[unit] + offsets[unit], np.float32(0))
            sums[unit] = value + (sums[unit] - sums[unit])  # NaN unless it is finite.


def bind_units(
    centre: Array, scales: Array, units: Array, offsets: Array, activation: int, hidden: Array
) -> Callable[[Array, int], None]:
    columns = units.T.copy()
    return lambda rows, count: _activate(rows, centre, scales, columns, offsets, hidden, activation, count)
