import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import aligned, compiled, inlined
from nervelane.kernels.backends.cpu_lanes import LANES, fetch, load, narrow, store
from nervelane.kernels.backends.cpu_parts import count_parts, extent, first_missing, on_cores
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.hudgins import LOG_FLOOR


@inlined
def _add_up(source: Array, sums: Array, threshold: float, oldest: int, start: int, stop: int) -> None:
    mask = source.shape[0] - 1
    for channel in range(0, source.shape[1], LANES):
        # Repeating the window's oldest sample gives steps of zero, which count for nothing.
        previous = load(source, (max(start - 1, oldest) & mask, channel))
        previous_step = previous - load(source, (max(start - 2, oldest) & mask, channel))
        size = crossings = turns = length = narrow(0)
        for time in range(start, stop):
            value = load(source, (time & mask, channel))
            fetch(source, (time + stop - start & mask, channel))
            step = value - previous
            large = abs(step) >= threshold
            crossed = (min(value, previous) < 0) & (max(value, previous) > 0)
            turned = (min(step, previous_step) < 0) & (max(step, previous_step) > 0)
            size += abs(value)
            crossings += narrow(crossed & large)
            turns += narrow(turned & (large | (abs(previous_step) >= threshold)))
            length += abs(step)
            previous, previous_step = value, step
        store(sums, (0, channel), size)
        store(sums, (1, channel), crossings)
        store(sums, (2, channel), turns)
        store(sums, (3, channel), length)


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
    count, channels = len(parts) - 1, source.shape[1]
    for index in range(hops):
        end = cursor[0] + (index + 1) * hop
        last = end // hop
        for part in range(first_missing(summed_until, end, hop, count), last + 2):
            row, start, stop = extent(part, end, hop, window, count)
            _add_up(source, parts[row], threshold, end - window, start, stop)
        oldest = (last + 1) % count if count else 0
        for feature in range(4):
            own = features[index, column + feature * channels : column + (feature + 1) * channels]
            for channel in range(0, channels, LANES):
                total = load(parts, (count, feature, channel))
                for row in range(oldest, oldest + count):
                    total += load(parts, (row if row < count else row - count, feature, channel))
                store(own, (channel,), total if feature else total / window)
            if log and feature % 3 == 0:  # The two amplitudes, and not the counts.
                for channel in range(channels):
                    own[channel] = np.log(own[channel] + LOG_FLOOR)


def bind(space: Workspace, source: Array, features: Array, column: int, threshold: float, log: bool) -> Step:
    channels = source.shape[1]

    def bind_from(first: int, summed_until: Array, cursor: Array) -> Step:
        parts = aligned((count_parts(space.window, space.hop) + 1, 4, channels), np.float32)
        buffers = (source, features[first:], parts, summed_until)
        arguments = (*buffers, column, threshold, log, cursor, space.hop, space.window)
        return lambda hops: _hudgins(*arguments, hops)

    return on_cores(space, channels, bind_from)
