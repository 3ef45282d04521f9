import numpy as np

from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cpu_backend import compiled
from nervelane.kernels.project import END, LENGTH
from nervelane.kernels.workspace import Workspace


# BLAS would be faster, but it picks its order of summation by the shape, and so by the chunking.
@compiled("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], i8[::1], f4[::1], i8[::1], i8)")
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
    inputs, outputs = new.shape
    fours = inputs - inputs % 4
    for sample in range(cursor[0], cursor[0] + samples):
        row = sample & (source.shape[0] - 1)
        values, is_fading = source[row], sample < fade[END]
        for turn in range(1 + is_fading):
            weights, sums = (old, faded) if turn else (new, target[row])
            for output in range(outputs):
                sums[output] = 0.0
            for index in range(0, fours, 4):
                x0, x1, x2, x3 = values[index], values[index + 1], values[index + 2], values[index + 3]
                w0, w1, w2, w3 = weights[index], weights[index + 1], weights[index + 2], weights[index + 3]
                for output in range(outputs):
                    sums[output] += (x0 * w0[output] + x1 * w1[output]) + (x2 * w2[output] + x3 * w3[output])
            for index in range(fours, inputs):
                for output in range(outputs):
                    sums[output] += values[index] * weights[index, output]
        if is_fading:
            share = np.float32(fade[END] - sample) / np.float32(fade[LENGTH])
            for output in range(outputs):
                target[row, output] += share * (faded[output] - target[row, output])


def bind(space: Workspace, new: Array, old: Array, fade: Array, source: Array, target: Array) -> Step:
    faded = np.zeros(new.shape[1], np.float32)
    return lambda hops: _project(source, target, new, old, fade, faded, space.cursor, hops * space.hop)
