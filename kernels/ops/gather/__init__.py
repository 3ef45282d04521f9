"""Copies chosen columns of each window's row."""

import numpy as np
from numpy.typing import ArrayLike

from nervelane.kernels.backends import Array, Backend, Step, twin


def bind(
    backend: Backend, chosen: ArrayLike, rows: Array, target: Array, column: int, *, log_floor: float = 0.0
) -> Step:
    """Write `rows[window].flat[chosen]` to `target[window].flat[column:]`. One of the two may be float64.

    With a `log_floor`, it writes the logarithm of the value plus that, which is finite on a flat channel.
    """
    rows, target = (array.reshape(len(array), -1) for array in (rows, target))
    places = backend.upload(np.ravel(chosen).astype(np.int32))
    return twin(backend, __name__).bind(places, rows, target, column, log_floor)
