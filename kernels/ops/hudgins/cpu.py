import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.cpu_parts import count_parts, first_missing
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.hudgins import LOG_FLOOR


@compiled("void(f4[:, ::1], f4[:, ::1], f4, i8, i8, i8)")
def _add_up(source: Array, sums: Array, threshold: float, oldest: int, start: int, stop: int) -> None:
    mask = source.shape[0] - 1
    sums[:] = 0.0
    for time in range(start, stop):
        # Repeating the window's oldest sample gives steps of zero, which count for nothing.
        now, before, earlier = time & mask, max(time - 1, oldest) & mask, max(time - 2, oldest) & mask
        for channel in range(source.shape[1]):
            value, previous = source[now, channel], source[before, channel]
            step, previous_step = value - previous, previous - source[earlier, channel]
            large = abs(step) >= threshold
            crossed = (min(value, previous) < 0) & (max(value, previous) > 0)
            turned = (min(step, previous_step) < 0) & (max(step, previous_step) > 0)
            sums[0, channel] += abs(value)
            sums[1, channel] += np.float32(crossed & large)
            sums[2, channel] += np.float32(turned & (large | (abs(previous_step) >= threshold)))
            sums[3, channel] += abs(step)


@compiled("void(f4[:, ::1], f4[:, ::1], f4[:, :, ::1], i8[::1], i8, f4, b1, i8[::1], i8, i8, i8)")
def _hudgins(
    source: Array,
    features: Array,
    parts: Array,
    summed_until: Array,
    column: int,
    threshold: float,
    log: bool,
    cursor: Array,
    hop: int,
    window: int,
    hops: int,
) -> None:
    count, channels = len(parts), source.shape[1]
    for index in range(hops):
        end = cursor[0] + (index + 1) * hop
        start, last = end - window, end // hop
        for part in range(first_missing(summed_until, end, hop, count), last + 1):
            _add_up(source, parts[part % count], threshold, start, (part - 1) * hop, part * hop)
        sums = features[index, column : column + 4 * channels].reshape(4, channels)
        _add_up(source, sums, threshold, start, start, end - count * hop)
        for part in range(last + 1 - count, last + 1):
            kept = parts[part % count]
            for feature in range(4):
                for channel in range(channels):
                    sums[feature, channel] += kept[feature, channel]
        for channel in range(channels):
            sums[0, channel] /= window
            if log:
                sums[0, channel] = np.log(sums[0, channel] + LOG_FLOOR)
                sums[3, channel] = np.log(sums[3, channel] + LOG_FLOOR)


def bind(space: Workspace, source: Array, features: Array, column: int, threshold: float, log: bool) -> Step:
    parts = np.zeros((count_parts(space.window, space.hop), 4, source.shape[1]), np.float32)
    buffers = (source, features, parts, space.bookmark())
    arguments = (*buffers, column, threshold, log, space.cursor, space.hop, space.window)
    return lambda hops: _hudgins(*arguments, hops)
