"""The one pass that the host makes over new samples, on either back end."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from nervelane.kernels.cpu_backend import compiled, inlined
from nervelane.kernels.intake import LARGEST_VALUE, LAST_GOOD, OFFSET, SCALE
from nervelane.kernels.intake.streaming import LINE, finish_streaming, stream_line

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
def _stream_rows(
    samples: Any, start: int, stop: int, position: int, first: int, scale: Any, offset: Any, ring: Any
) -> int:
    taken = 0
    while start + taken < stop:
        source, target, bad = samples[start + taken][first:], ring[position + taken & len(ring) - 1], 0
        for channel in range(0, len(target), LINE):
            bad |= stream_line(source, scale, offset, target, channel)
        if bad:
            break
        taken += 1
    finish_streaming()
    return taken


@inlined
def _store_rows(
    samples: Any,
    start: int,
    stop: int,
    position: int,
    first: int,
    scale: Any,
    offset: Any,
    ring: Any,
    narrow: bool,
) -> int:
    # A difference of two float32 has the same bits without the way through float64, at a third of the time.
    # The offsets wait in the row that is written last, since a hop allocates nothing.
    mask, channels = ring.shape[0] - 1, ring.shape[1]
    narrow_offset = ring[position + stop - start - 1 & mask]
    for channel in range(channels):
        narrow_offset[channel] = offset[channel]
    taken = 0
    while start + taken < stop:
        source, target, bad = samples[start + taken][first:], ring[position + taken & mask], np.int32(0)
        if narrow and start + taken + 1 < stop:
            for channel in range(channels):
                bad = np.int32(bad | np.int32(not abs(source[channel]) < np.float32(LARGEST_VALUE)))
                target[channel] = source[channel] - narrow_offset[channel]
        else:
            for channel in range(channels):
                value = source[channel] * scale[channel]
                bad = np.int32(bad | np.int32(not abs(value) < LARGEST_VALUE))
                target[channel] = value - offset[channel]
        if bad:
            break
        taken += 1
    return taken


@inlined
def _admit_good(
    samples: Any, start: int, stop: int, position: int, columns: Any, terms: Any, ring: Any
) -> int:
    """Take rows up to the first with an invalid value, in vectorised loops. Returns their count.

    That needs adjacent columns and known offsets.
    """
    mask, channels, first = ring.shape[0] - 1, columns.shape[0], columns[0]
    scale, offset = terms[SCALE], terms[OFFSET]
    usual, narrow = True, samples.itemsize == 4
    for channel in range(channels):
        usual &= (columns[channel] == first + channel) & (offset[channel] == offset[channel])
        narrow &= (scale[channel] == 1) & (np.float32(offset[channel]) == offset[channel])
    if not usual:
        return 0

    is_long = (stop - start) * channels >= _LEAST_STREAMED_VALUES
    if is_long and channels % LINE == 0 and ring.ctypes.data % (4 * LINE) == 0:
        taken = _stream_rows(samples, start, stop, position, first, scale, offset, ring)
    else:
        taken = _store_rows(samples, start, stop, position, first, scale, offset, ring, narrow)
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
