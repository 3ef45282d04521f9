"""The one pass that the host makes over new samples, on either back end."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from nervelane.kernels.cpu_backend import compiled
from nervelane.kernels.intake import LARGEST_VALUE, LAST_GOOD, OFFSET, SCALE


def _signature(value: Any) -> Any:
    chunk = types.Array(value, 2, "C", readonly=True)  # Takes writable arrays too.
    index, terms, ring, flags = types.int64, types.float64[:, ::1], types.float32[:, ::1], types.uint8[:, ::1]
    return index(chunk, index, index, index[::1], terms, ring, flags, index)


@compiled(_signature(types.float32), _signature(types.float64))
def admit(
    samples: NDArray[Any],
    start: int,
    stop: int,
    columns: NDArray[np.int64],
    terms: NDArray[np.float64],
    ring: NDArray[np.float32],
    invalid: NDArray[np.uint8],
    position: int,
) -> int:
    """Pick, scale and centre `samples[start:stop]`, and write them to `ring` from sample `position` on.

    A value that is not finite, or is absurd, is replaced by its channel's last good one, so that it can't
    poison a filter. It is marked in `invalid`, which has the ring's shape, and counted in the result.
    An offset of NaN is set to the channel's first good value.
    """
    mask = ring.shape[0] - 1
    scale, offset, last_good = terms[SCALE], terms[OFFSET], terms[LAST_GOOD]
    count = 0
    for index in range(start, stop):
        row = (position + index - start) & mask
        source, target, flags = samples[index], ring[row], invalid[row]
        for channel in range(columns.shape[0]):
            value = source[np.uint64(columns[channel])] * scale[channel]
            if abs(value) < LARGEST_VALUE:
                if np.isnan(offset[channel]):
                    offset[channel] = value
                last_good[channel] = value - offset[channel]
                flags[channel] = 0
            else:
                flags[channel] = 1
                count += 1
            target[channel] = last_good[channel]
    return count
