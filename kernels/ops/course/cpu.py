import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.course import LOG_FLOOR


@compiled("void(f4[:, ::1], f4[:, ::1], i8, i8[::1], i8, i8, i8, i8)")
def _course(
    source: Array, features: Array, column: int, cursor: Array, hop: int, parts: int, length: int, hops: int
) -> None:
    mask, channels = len(source) - 1, source.shape[1]
    for index in range(hops):
        rows = features[index, column : column + parts * (channels + 2)].reshape(parts, channels + 2)
        rows[:] = 0.0
        start, overall = cursor[0] + (index + 1) * hop - parts * length, 0.0
        for part in range(parts):
            for time in range(start + part * length, start + (part + 1) * length):
                for channel in range(channels):
                    rows[part, channel] += abs(source[time & mask, channel])
            level = 0.0
            for channel in range(channels):
                rows[part, channel] = np.log(rows[part, channel] / length + LOG_FLOOR)
                level += rows[part, channel] / channels
            for channel in range(channels):
                rows[part, channel] -= level
            rows[part, channels] = level
            overall += level / parts
        for part in range(parts):
            rows[part, channels + 1] = rows[part, channels] - overall


def bind(space: Workspace, parts: int, source: Array, features: Array, column: int) -> Step:
    arguments = (source, features, column, space.cursor, space.hop, parts, space.window // parts)
    return lambda hops: _course(*arguments, hops)
