from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace


@compiled("void(f4[:, ::1], f4[:, ::1], i4[::1], f4[:, ::1], f4[:, ::1], i8[::1], i8)")
def _repair(
    source: Array, target: Array, plan: Array, weights: Array, filling: Array, cursor: Array, samples: int
) -> None:
    channels = source.shape[1]
    for sample in range(cursor[0], cursor[0] + samples):
        row = sample & (source.shape[0] - 1)
        for channel in range(channels):
            target[row, channel] = source[row, channel]
        for index in range(min(plan[0], len(weights))):
            estimate = filling[index, sample % filling.shape[1]]
            for channel in range(channels):
                estimate += weights[index, channel] * source[row, channel]
            if 0 <= plan[index + 1] < channels:
                target[row, plan[index + 1]] = estimate


def bind(space: Workspace, plan: Array, weights: Array, filling: Array, source: Array, target: Array) -> Step:
    return lambda hops: _repair(source, target, plan, weights, filling, space.cursor, hops * space.hop)
