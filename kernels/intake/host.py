"""The one pass that the host makes over new samples, on either back end."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from nervelane.kernels.cpu_backend import compiled
from nervelane.kernels.intake import LARGEST_VALUE, LAST_GOOD, OFFSET, SCALE


def _signature(value: Any) -> Any:
    chunk = types.Array(value, 2, "C", readonly=True)
    index, terms, ring, marks = types.int64, types.float64[:, ::1], types.float32[:, ::1], types.int64[::1]
    return index(chunk, index, index, index, index[::1], terms, ring, types.uint8[:, ::1], marks)


SIGNATURES = {
    np.dtype(np.float32): _signature(types.float32),
    np.dtype(np.float64): _signature(types.float64),
}


# It allocates nothing, so it can do without the reference counts that Numba would set up for each argument.
@compiled(*SIGNATURES.values(), _nrt=False, nogil=False)
def admit(
    samples: NDArray[Any],
    start: int,
    stop: int,
    position: int,
    columns: NDArray[np.int64],
    terms: NDArray[np.float64],
    ring: NDArray[np.float32],
    invalid: NDArray[np.uint8],
    invalid_rows: NDArray[np.int64],
) -> int:
    """Pick, scale and centre `samples[start:stop]`, and write them to `ring` from sample `position` on.

    A value that is not finite, or is absurd, is replaced by its channel's last good one, so that it can't
    poison a filter. It is counted in the result and marked in `invalid`, which has the ring's shape. A row of
    `invalid` holds only for the sample whose number is in `invalid_rows`, so good samples touch neither.
    An offset of NaN is set to the channel's first good value.
    """
    mask, channels = ring.shape[0] - 1, columns.shape[0]
    scale, offset, last_good = terms[SCALE], terms[OFFSET], terms[LAST_GOOD]
    first = columns[0]
    usual = True
    for channel in range(channels):
        usual &= (columns[channel] == first + channel) & (offset[channel] == offset[channel])

    count = 0
    for index in range(start, stop):
        sample = position + index - start
        source, target = samples[index], ring[sample & mask]
        if usual:  # Adjacent columns with known offsets make a loop that is vectorised.
            adjacent, good = source[first:], 0
            for channel in range(channels):
                value = adjacent[channel] * scale[channel]
                good += abs(value) < LARGEST_VALUE
                target[channel] = value - offset[channel]
            if good == channels:
                for channel in range(channels):
                    last_good[channel] = target[channel]
                continue
        before = count
        for channel in range(channels):
            value = source[columns[channel]] * scale[channel]
            if abs(value) < LARGEST_VALUE:
                if np.isnan(offset[channel]):
                    offset[channel] = value
                last_good[channel] = value - offset[channel]
            else:
                if count == before:
                    for other in range(channels):
                        invalid[sample & mask, other] = 0
                    invalid_rows[sample & mask] = sample
                invalid[sample & mask, channel] = 1
                count += 1
            target[channel] = last_good[channel]
    return count


ADMIT = {dtype: admit.get_overload(signature) for dtype, signature in SIGNATURES.items()}  # type: ignore[attr-defined]
"""The compiled function for each type of chunk. It checks no argument: the chunk must be C-contiguous.

After a pause the processor's caches are cold, and Numba's dispatch would take longer than the work.
"""
