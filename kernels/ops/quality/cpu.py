import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import aligned, compiled, inlined
from nervelane.kernels.backends.cpu_lanes import LANES, fetch, load, narrow, store, where
from nervelane.kernels.backends.cpu_parts import count_parts, extent, first_missing, on_cores
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.quality import (
    CLIPPED,
    LEAST_SWING,
    LEVEL,
    LOW_LEVEL,
    MAINS_50,
    MEASURES,
    STILL,
    SWAMPING_SHARE,
)

_ENERGY, _TOP, _AT_TOP, _BOTTOM, _AT_BOTTOM, _PART_ROWS = range(6)
_MAINS, _MEAN, _SQUARE, _TAPERED_ROWS = 0, 4, 5, 6
_AT_ONCE = 4
_STRIP = 32
"""So many rows are read side by side. More would be too many streams for the processor to fetch ahead."""


@inlined
def _add_up(source: Array, sums: Array, oldest: int, start: int, stop: int) -> None:
    """The steps' energy, the extremes, and how many samples are at each: a first one counts half."""
    mask, first = source.shape[0] - 1, start + (start == oldest)
    for channel in range(0, source.shape[1], LANES):
        energy = at_top = at_bottom = narrow(0)
        top = bottom = load(source, (start & mask, channel))
        before = load(source, (first - 1 & mask, channel))
        for time in range(first, stop):
            now = load(source, (time & mask, channel))
            fetch(source, (time + stop - start & mask, channel))
            step, weight = now - before, where(now == before, narrow(1), 0.5)
            energy += step * step
            at_top = where(now > top, 0, at_top) + where(now >= top, weight, 0)
            at_bottom = where(bottom > now, 0, at_bottom) + where(bottom >= now, weight, 0)
            top, bottom, before = max(top, now), min(bottom, now), now
        store(sums, (_ENERGY, channel), energy)
        store(sums, (_TOP, channel), top)
        store(sums, (_AT_TOP, channel), at_top)
        store(sums, (_BOTTOM, channel), bottom)
        store(sums, (_AT_BOTTOM, channel), at_bottom)


@inlined
def _join(parts: Array, oldest: int) -> None:
    """Add the others to the last part, from row `oldest` on and around."""
    count = len(parts) - 1
    for channel in range(0, parts.shape[2], LANES):
        energy = load(parts, (count, _ENERGY, channel))
        top, at_top = load(parts, (count, _TOP, channel)), load(parts, (count, _AT_TOP, channel))
        bottom, at_bottom = load(parts, (count, _BOTTOM, channel)), load(parts, (count, _AT_BOTTOM, channel))
        for part in range(oldest, oldest + count):
            row = part if part < count else part - count
            high, at_high = load(parts, (row, _TOP, channel)), load(parts, (row, _AT_TOP, channel))
            low, at_low = load(parts, (row, _BOTTOM, channel)), load(parts, (row, _AT_BOTTOM, channel))
            energy += load(parts, (row, _ENERGY, channel))
            at_top = where(high > top, 0, at_top) + where(high >= top, at_high, 0)
            at_bottom = where(bottom > low, 0, at_bottom) + where(bottom >= low, at_low, 0)
            top, bottom = max(top, high), min(bottom, low)
        store(parts, (count, _ENERGY, channel), energy)
        store(parts, (count, _TOP, channel), top)
        store(parts, (count, _AT_TOP, channel), at_top)
        store(parts, (count, _BOTTOM, channel), bottom)
        store(parts, (count, _AT_BOTTOM, channel), at_bottom)


@inlined
def _taper(source: Array, waves: Array, sums: Array, start: int, span: int) -> None:
    """The sums that weigh a sample by its place in the window, and so can't be kept."""
    mask = source.shape[0] - 1
    for strip in range(0, span, _STRIP):
        for channel in range(0, source.shape[1], LANES):
            origin = load(source, (start & mask, channel))
            s0 = s1 = s2 = s3 = mean = square = narrow(0)
            if strip:
                s0, s1, s2 = load(sums, (0, channel)), load(sums, (1, channel)), load(sums, (2, channel))
                s3, mean = load(sums, (3, channel)), load(sums, (_MEAN, channel))
                square = load(sums, (_SQUARE, channel))
            for time in range(strip, min(strip + _STRIP, span), _AT_ONCE):
                a = load(source, (start + time & mask, channel)) - origin
                b = load(source, (start + min(time + 1, span - 1) & mask, channel)) - origin
                c = load(source, (start + min(time + 2, span - 1) & mask, channel)) - origin
                d = load(source, (start + min(time + 3, span - 1) & mask, channel)) - origin
                w = waves[time >> 2]
                s0 += w[0] * a + w[1] * b + (w[2] * c + w[3] * d)
                s1 += w[4] * a + w[5] * b + (w[6] * c + w[7] * d)
                s2 += w[8] * a + w[9] * b + (w[10] * c + w[11] * d)
                s3 += w[12] * a + w[13] * b + (w[14] * c + w[15] * d)
                wa, wb, wc, wd = w[16] * a, w[17] * b, w[18] * c, w[19] * d
                mean += wa + wb + (wc + wd)
                square += wa * a + wb * b + (wc * c + wd * d)
            store(sums, (0, channel), s0)
            store(sums, (1, channel), s1)
            store(sums, (2, channel), s2)
            store(sums, (3, channel), s3)
            store(sums, (_MEAN, channel), mean)
            store(sums, (_SQUARE, channel), square)


@compiled(
    "void(f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, :, ::1], u1[:, ::1], f4[:, :, ::1], f4[:, ::1], i8[::1], "
    "i8[::1], i8, i8, i8)"
)
def _quality(
    source: Array,
    waves: Array,
    limits: Array,
    measures: Array,
    flags: Array,
    parts: Array,
    tapered: Array,
    summed_until: Array,
    cursor: Array,
    span: int,
    hop: int,
    hops: int,
) -> None:
    mask, count, totals = source.shape[0] - 1, len(parts) - 1, parts[-1]
    for index in range(hops):
        end = cursor[0] + (index + 1) * hop
        start, last = end - span, end // hop
        for part in range(first_missing(summed_until, end, hop, count), last + 2):
            row, first, stop = extent(part, end, hop, span, count)
            _add_up(source, parts[row], start, first, stop)
        _join(parts, (last + 1) % count if count else 0)
        _taper(source, waves, tapered, start, span)

        found = measures[index]
        for channel in range(source.shape[1]):
            swings = totals[_TOP, channel] - totals[_BOTTOM, channel] > limits[LEAST_SWING, channel]
            repeats = max(totals[_AT_TOP, channel] + totals[_AT_BOTTOM, channel] - 1, 0)
            found[LEVEL, channel] = np.sqrt(totals[_ENERGY, channel] / (span - 1))
            found[CLIPPED, channel] = repeats / span if swings else 0.0
            variance = tapered[_SQUARE, channel] - tapered[_MEAN, channel] ** 2
            for mains in range(2):
                row = _MAINS + 2 * mains
                squared = tapered[row, channel] ** 2 + tapered[row + 1, channel] ** 2
                swamps = squared > 2 * SWAMPING_SHARE * variance
                found[MAINS_50 + mains, channel] = np.sqrt(squared) if swamps else 0.0
            still, newest = 0, source[(end - 1) & mask, channel]
            while still < span - 1 and source[(end - 2 - still) & mask, channel] == newest:
                still += 1
            found[STILL, channel] = still
            bits = int(found[LEVEL, channel] < limits[LOW_LEVEL, channel]) << LOW_LEVEL
            for measure in range(MEASURES):
                bits |= int(found[measure, channel] > limits[measure, channel]) << measure
            flags[index, channel] = bits


def bind(space: Workspace, waves: Array, limits: Array, source: Array, measures: Array, flags: Array) -> Step:
    span, channels = len(waves), source.shape[1]
    # A row has four samples' weights for each wave in turn.
    padded = np.pad(waves[:, : _MEAN + 1], ((0, -span % _AT_ONCE), (0, 0)))
    table = np.ascontiguousarray(np.hstack([wave.reshape(-1, _AT_ONCE) for wave in padded.T]))

    def bind_from(first: int, summed_until: Array, cursor: Array) -> Step:
        # The last part is the window's totals.
        parts = aligned((count_parts(span, space.hop) + 1, _PART_ROWS, channels), np.float32)
        room = (parts, aligned((_TAPERED_ROWS, channels), np.float32), summed_until)
        arguments = (source, table, limits, measures[first:], flags[first:], *room, cursor, span, space.hop)
        return lambda hops: _quality(*arguments, hops)

    return on_cores(space, channels, bind_from)
