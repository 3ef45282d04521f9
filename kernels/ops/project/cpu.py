import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import aligned, compiled, inlined
from nervelane.kernels.backends.cpu_lanes import LANES, fetch, load, store
from nervelane.kernels.backends.cpu_parallel import spread
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.project import END, LENGTH

_GROUP = 20
"""So many samples share one pass over the weights, which may be too large for the cache."""
_LEAST_SHARED_PRODUCTS = 1 << 24


# BLAS would be faster, but it picks its order of summation by the shape, and so by the chunking.
@inlined
def _multiply(source: Array, weights: Array, target: Array, first: int, stop: int) -> None:
    """Both are rings, and may differ in length. Two samples share each load of the weights."""
    inputs, outputs = weights.shape
    fours, source_mask, mask = inputs & ~3, source.shape[0] - 1, target.shape[0] - 1
    for sample in range(first, stop):
        for output in range(0, outputs, LANES):
            store(target, (sample & mask, output), 0)
    for index in range(0, fours, 4):
        for sample in range(first, stop, 2):
            other = sample + (sample + 1 < stop)
            x, y = source[sample & source_mask, index:], source[other & source_mask, index:]
            x0, x1, x2, x3, y0, y1, y2, y3 = x[0], x[1], x[2], x[3], y[0], y[1], y[2], y[3]
            for later in range(sample + _GROUP, other + _GROUP + 1):
                fetch(source, (later & source_mask, index))
                fetch(target, (later & mask, index))
            for output in range(0, outputs, LANES):
                w0, w1 = load(weights, (index, output)), load(weights, (index + 1, output))
                w2, w3 = load(weights, (index + 2, output)), load(weights, (index + 3, output))
                x_place, y_place = (sample & mask, output), (other & mask, output)
                x_sums, y_sums = load(target, x_place), load(target, y_place)
                store(target, x_place, x_sums + ((x0 * w0 + x1 * w1) + (x2 * w2 + x3 * w3)))
                store(target, y_place, y_sums + ((y0 * w0 + y1 * w1) + (y2 * w2 + y3 * w3)))
    for index in range(fours, inputs):
        for sample in range(first, stop):
            value = source[sample & source_mask, index]
            for output in range(0, outputs, LANES):
                place = (sample & mask, output)
                store(target, place, load(target, place) + value * load(weights, (index, output)))


@compiled("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], i8[::1], f4[:, ::1], i8[::1], i8)")
def _project(
    source: Array,
    target: Array,
    new: Array,
    old: Array,
    fade: Array,
    faded: Array,
    cursor: Array,
    samples: int,
) -> None:
    mask, faded_mask, end = target.shape[0] - 1, faded.shape[0] - 1, cursor[0] + samples
    for first in range(cursor[0], end, _GROUP):
        stop = min(first + _GROUP, end)
        for is_old in range(1 + (first < fade[END])):
            weights, sums = (old, faded) if is_old else (new, target)
            _multiply(source, weights, sums, first, stop)
        for sample in range(first, min(stop, fade[END])):
            share = np.float32(fade[END] - sample) / np.float32(fade[LENGTH])
            for output in range(0, target.shape[1], LANES):
                now, before = (
                    load(target, (sample & mask, output)),
                    load(faded, (sample & faded_mask, output)),
                )
                store(target, (sample & mask, output), now + share * (before - now))


def bind(space: Workspace, new: Array, old: Array, fade: Array, source: Array, target: Array) -> Step:
    faded = aligned((1 << _GROUP.bit_length(), new.shape[1]), np.float32)

    def share(start: int, stop: int) -> None:
        _project(source, target, new, old, fade, np.zeros_like(faded), space.cursor + start, stop - start)

    def long_step(hops: int) -> None:
        spread(share, hops * space.hop)

    if space.max_hops > 1 and space.max_hops * space.hop * new.size >= _LEAST_SHARED_PRODUCTS:
        return long_step
    return lambda hops: _project(source, target, new, old, fade, faded, space.cursor, hops * space.hop)
