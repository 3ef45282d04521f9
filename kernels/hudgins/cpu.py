import numpy as np

from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cpu_backend import compiled
from nervelane.kernels.hudgins import LOG_FLOOR
from nervelane.kernels.workspace import Workspace


@compiled("void(f4[:, ::1], f4[:, ::1], i8, f4, b1, i8[::1], i8, i8, i8)")
def _hudgins(
    source: Array,
    features: Array,
    column: int,
    threshold: float,
    log: bool,
    cursor: Array,
    hop: int,
    window: int,
    hops: int,
) -> None:
    mask, channels = source.shape[0] - 1, source.shape[1]
    for index in range(hops):
        start = cursor[0] + (index + 1) * hop - window
        sums = features[index, column : column + 4 * channels].reshape(4, channels)
        sums[:] = 0.0
        for time in range(window):
            # Repeating the first sample gives steps of zero, which count for nothing.
            now = (start + time) & mask
            before = (start + max(time - 1, 0)) & mask
            earlier = (start + max(time - 2, 0)) & mask
            for channel in range(channels):
                value, previous = source[now, channel], source[before, channel]
                step, previous_step = value - previous, previous - source[earlier, channel]
                large = abs(step) >= threshold
                crossed = (min(value, previous) < 0) & (max(value, previous) > 0)
                turned = (min(step, previous_step) < 0) & (max(step, previous_step) > 0)
                sums[0, channel] += abs(value)
                sums[1, channel] += np.float32(crossed & large)
                sums[2, channel] += np.float32(turned & (large | (abs(previous_step) >= threshold)))
                sums[3, channel] += abs(step)
        for channel in range(channels):
            sums[0, channel] /= window
            if log:
                sums[0, channel] = np.log(sums[0, channel] + LOG_FLOOR)
                sums[3, channel] = np.log(sums[3, channel] + LOG_FLOOR)


def bind(space: Workspace, source: Array, features: Array, column: int, threshold: float, log: bool) -> Step:
    arguments = (source, features, column, threshold, log, space.cursor, space.hop, space.window)
    return lambda hops: _hudgins(*arguments, hops)
