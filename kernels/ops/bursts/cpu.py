import math

import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.bursts import ITERATIONS, NEGLIGIBLE, Timing


@compiled("f8(f8[:, ::1], f8[::1], f8[::1])")
def _combine(rows: Array, weights: Array, sums: Array) -> float:
    """`sums = weights @ rows`, in a loop that vectorises in order. Returns its squared length."""
    for column in range(len(sums)):
        sums[column] = 0.0
    for row in range(len(rows)):
        weight, values = weights[row], rows[row]
        for column in range(len(sums)):
            sums[column] += weight * values[column]
    square = 0.0
    for value in sums:
        square += value * value
    return square


@compiled("i8(f8[:, ::1], f8[:, ::1], f8[:, :, ::1], f4[:, :, ::1], f8[:, ::1], f8[::1])")
def _find(window: Array, turned: Array, tables: Array, pairs: Array, vectors: Array, course: Array) -> int:
    rows, channels = window.shape
    axis, image = vectors[0], vectors[1]
    count, least = 0, 0.0
    for _ in range(len(pairs)):
        for row in range(rows):
            course[row] = 0.0
        for channel in range(channels):
            for row in range(rows):
                turned[channel, row] = window[row, channel]
        for channel in range(channels):
            for row in range(rows):
                course[row] += turned[channel, row] ** 2
        largest = 0
        for row in range(rows):
            largest = row if course[row] > course[largest] else largest
        if not course[largest] > least:
            break
        _combine(turned, window[largest], course)
        variance = 0.0
        for _ in range(ITERATIONS):
            length = math.sqrt(_combine(window, course, axis))
            for channel in range(channels):
                axis[channel] /= length
            variance = _combine(turned, axis, course) / rows
        least = max(least, NEGLIGIBLE * variance)
        for row in range(rows):
            for channel in range(channels):
                window[row, channel] -= course[row] * axis[channel]

        _combine(tables[0], axis, image)
        limit = 0.0
        for channel in range(channels):
            limit += axis[channel] * image[channel]
        if variance <= limit:
            continue
        # Gram-Schmidt under the precision makes the pairs independent, so that no system needs solving.
        for earlier in range(count):
            overlap = 0.0
            for channel in range(channels):
                overlap += pairs[earlier, 1, channel] * axis[channel]
            for channel in range(channels):
                axis[channel] -= overlap * pairs[earlier, 0, channel]
        _combine(tables[1], axis, image)
        size = 0.0
        for channel in range(channels):
            size += axis[channel] * image[channel]
        if size > 0:
            for channel in range(channels):
                pairs[count, 0, channel], pairs[count, 1, channel] = axis[channel], image[channel] / size
            count += 1
    return count


@compiled("void(f4[::1], f4[::1], f4[:, :, ::1], i8, f8)")
def _subtract(values: Array, results: Array, pairs: Array, count: int, share: float) -> None:
    for pair in range(min(count, len(pairs))):
        amount = 0.0
        for channel in range(len(values)):
            amount += pairs[pair, 1, channel] * values[channel]
        for channel in range(len(values)):
            results[channel] -= share * amount * pairs[pair, 0, channel]


@compiled(
    "void(f4[:, ::1], f4[:, ::1], f4[:, ::1], f8[:, :, ::1], f4[:, :, :, ::1], i4[::1], "
    "f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[::1], i8, i8, i8, i8[::1], i8)"
)
def _bursts(
    source: Array,
    weighted: Array,
    target: Array,
    tables: Array,
    pairs: Array,
    counts: Array,
    window: Array,
    turned: Array,
    vectors: Array,
    course: Array,
    stride: int,
    step: int,
    delay: int,
    cursor: Array,
    samples: int,
) -> None:
    mask, channels = source.shape[0] - 1, source.shape[1]
    for sample in range(cursor[0], cursor[0] + samples):
        update, phase = sample // step, sample % step
        slot, before = update % len(counts), (update - 1) % len(counts)
        if phase == 0:
            for row in range(len(window)):
                time = sample - 1 - row * stride
                for channel in range(channels):
                    window[row, channel] = weighted[time & mask, channel] if time >= 0 else 0.0
            counts[slot] = _find(window, turned, tables, pairs[slot], vectors, course)
        values, results = source[(sample - delay) & mask], target[sample & mask]
        for channel in range(channels):
            results[channel] = values[channel] if sample >= delay else 0.0
        if sample >= delay and update > 0:
            share = 0.5 - 0.5 * math.cos(math.pi * (phase + 1) / step)
            _subtract(values, results, pairs[before], counts[before], 1 - share)
            _subtract(values, results, pairs[slot], counts[slot], share)


def bind(space: Workspace, timing: Timing, arrays: tuple[Array, ...]) -> Step:
    rows, channels = timing.rows, arrays[0].shape[1]
    scratch = [np.zeros(shape) for shape in ((rows, channels), (channels, rows), (2, channels), (rows,))]
    arguments = (*arrays, *scratch, timing.stride, *timing[1:])
    return lambda hops: _bursts(*arguments, space.cursor, hops * space.hop)
