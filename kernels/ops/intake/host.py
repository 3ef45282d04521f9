"""The one pass that the host makes over new samples, on either back end."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from nervelane.kernels.backends.cpu import compiled, inlined
from nervelane.kernels.ops.intake import LARGEST_VALUE, LAST_GOOD, OFFSET, SCALE
from nervelane.kernels.ops.intake.lines import LINE, finish_streaming, store_line, stream_line

_LEAST_STREAMED_VALUES = 1 << 17
"""Fewer stay in the cache without harm."""


def _signature(value: Any) -> Any:
    chunk = types.Array(value, 2, "C", readonly=True)
    index, terms, ring, marks = types.int64, types.float64[:, ::1], types.float32[:, ::1], types.int64[::1]
    return index(chunk, index, index, index, index[::1], terms, ring, types.uint8[:, ::1], marks)


SIGNATURES = {
    np.dtype(np.float32): _signature(types.float32),
    np.dtype(np.float64): _signature(types.float64),
}


@inlined
def _admit_good(
    samples: Any, start: int, stop: int, position: int, columns: Any, terms: Any, ring: Any
) -> int:
    """Take rows up to the first with an invalid value, in vectorised loops. Returns their count.

    That needs adjacent columns and known offsets.
    """
    mask, channels, first = ring.shape[0] - 1, columns.shape[0], columns[0]
    scale, offset = terms[SCALE], terms[OFFSET]
    usual = True
    for channel in range(channels):
        usual &= (columns[channel] == first + channel) & (offset[channel] == offset[channel])
    if not usual:
        return 0

    is_aligned = channels % LINE == 0 and ring.ctypes.data % (4 * LINE) == 0
    streams = is_aligned and (stop - start) * channels >= _LEAST_STREAMED_VALUES
    in_lines, taken = channels - channels % LINE, 0
    while start + taken < stop:
        source, target, bad = samples[start + taken][first:], ring[position + taken & mask], 0
        if streams:
            for channel in range(0, in_lines, LINE):
                bad |= stream_line(source, scale, offset, target, channel)
        else:
            for channel in range(0, in_lines, LINE):
                bad |= store_line(source, scale, offset, target, channel)
        for channel in range(in_lines, channels):
            value = source[channel] * scale[channel]
            bad |= not abs(value) < LARGEST_VALUE
            target[channel] = value - offset[channel]
        if bad:
            break
        taken += 1
    if streams:
        finish_streaming()
    if taken:
        last, last_good = ring[position + taken - 1 & mask], terms[LAST_GOOD]
        for channel in range(channels):
            last_good[channel] = last[channel]
    return taken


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
    count, index = 0, start
    while index < stop:
        index += _admit_good(samples, index, stop, position + index - start, columns, terms, ring)
        if index == stop:
            break
        sample = position + index - start
        source, target = samples[index], ring[sample & mask]
        index += 1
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
