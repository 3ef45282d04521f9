from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cpu_backend import compiled
from nervelane.kernels.workspace import Workspace


# BLAS would be faster, but it picks its order of summation by the shape, and so by the chunking.
@compiled("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], i8[::1], i8)")
def _project(source: Array, target: Array, weights: Array, cursor: Array, samples: int) -> None:
    inputs, outputs = weights.shape
    fours = inputs - inputs % 4
    for sample in range(cursor[0], cursor[0] + samples):
        row = sample & (source.shape[0] - 1)
        values, sums = source[row], target[row]
        sums[:] = 0.0
        for index in range(0, fours, 4):
            x0, x1, x2, x3 = values[index], values[index + 1], values[index + 2], values[index + 3]
            w0, w1, w2, w3 = weights[index], weights[index + 1], weights[index + 2], weights[index + 3]
            for output in range(outputs):
                sums[output] += (x0 * w0[output] + x1 * w1[output]) + (x2 * w2[output] + x3 * w3[output])
        for index in range(fours, inputs):
            for output in range(outputs):
                sums[output] += values[index] * weights[index, output]


def bind(space: Workspace, weights: Array, source: Array, target: Array) -> Step:
    return lambda hops: _project(source, target, weights, space.cursor, hops * space.hop)
