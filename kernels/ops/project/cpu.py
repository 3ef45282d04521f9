import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled, inlined
from nervelane.kernels.backends.cpu_parallel import spread
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.project import END, LENGTH

_GROUP = 20
"""So many samples share one pass over the weights, which may be too large for the cache."""
_LEAST_SHARED_PRODUCTS = 1 << 24


# BLAS would be faster, but it picks its order of summation by the shape, and so by the chunking.
@inlined
def _multiply(source: Array, weights: Array, target: Array, first: int, stop: int, mask: int) -> None:
    """Sample n goes to the row `n & mask` of `target`."""
    inputs, outputs = weights.shape
    fours, source_mask = inputs - inputs % 4, source.shape[0] - 1
    for sample in range(first, stop):
        target[sample & mask] = 0.0
    for index in range(0, fours, 4):
        w0, w1, w2, w3 = weights[index], weights[index + 1], weights[index + 2], weights[index + 3]
        for sample in range(first, stop):
            values, sums = source[sample & source_mask], target[sample & mask]
            x0, x1, x2, x3 = values[index], values[index + 1], values[index + 2], values[index + 3]
            for output in range(outputs):
                sums[output] += (x0 * w0[output] + x1 * w1[output]) + (x2 * w2[output] + x3 * w3[output])
    for index in range(fours, inputs):
        for sample in range(first, stop):
            value, sums = source[sample & source_mask, index], target[sample & mask]
            for output in range(outputs):
                sums[output] += value * weights[index, output]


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
        _multiply(source, new, target, first, stop, mask)
        if first < fade[END]:
            _multiply(source, old, faded, first, stop, faded_mask)
        for sample in range(first, min(stop, fade[END])):
            share = np.float32(fade[END] - sample) / np.float32(fade[LENGTH])
            sums, old_sums = target[sample & mask], faded[sample & faded_mask]
            for output in range(len(sums)):
                sums[output] += share * (old_sums[output] - sums[output])


def bind(space: Workspace, new: Array, old: Array, fade: Array, source: Array, target: Array) -> Step:
    faded = np.zeros((1 << _GROUP.bit_length(), new.shape[1]), np.float32)

    def share(start: int, stop: int) -> None:
        _project(source, target, new, old, fade, np.zeros_like(faded), space.cursor + start, stop - start)

    def long_step(hops: int) -> None:
        spread(share, hops * space.hop, 1)

    if space.max_hops > 1 and space.max_hops * space.hop * new.size >= _LEAST_SHARED_PRODUCTS:
        return long_step
    return lambda hops: _project(source, target, new, old, fade, faded, space.cursor, hops * space.hop)
