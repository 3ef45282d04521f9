import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.cpu_parts import count_parts, first_missing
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
_HALF = np.float32(0.5)


@compiled("void(f4[:, ::1], f4[:, ::1], i8, i8, i8)")
def _add_up(source: Array, sums: Array, oldest: int, start: int, stop: int) -> None:
    """The steps' energy, the extremes, and how many samples are at each: a first one counts half."""
    mask, channels = source.shape[0] - 1, source.shape[1]
    energy, top, at_top, bottom, at_bottom = sums[0], sums[1], sums[2], sums[3], sums[4]
    for channel in range(channels):
        energy[channel] = at_top[channel] = at_bottom[channel] = 0.0
        top[channel] = bottom[channel] = source[start & mask, channel]
    # Short loops over few arrays, because LLVM vectorises no loop that needs many overlap checks.
    for time in range(max(start, oldest + 1), stop):
        now, before = source[time & mask], source[(time - 1) & mask]
        for channel in range(channels):
            step = now[channel] - before[channel]
            energy[channel] += step * step
            top[channel] = max(top[channel], now[channel])
            bottom[channel] = min(bottom[channel], now[channel])
    for time in range(max(start, oldest + 1), stop):
        now, before = source[time & mask], source[(time - 1) & mask]
        for extreme, repeats in ((top, at_top), (bottom, at_bottom)):
            for channel in range(channels):
                repeats[channel] += np.float32(now[channel] == extreme[channel]) * (
                    _HALF + _HALF * np.float32(now[channel] == before[channel])
                )


@compiled("void(f4[:, ::1], f4[:, ::1])")
def _join(sums: Array, other: Array) -> None:
    for channel in range(sums.shape[1]):
        sums[_ENERGY, channel] += other[_ENERGY, channel]
    for row, sign in ((_TOP, np.float32(1)), (_BOTTOM, np.float32(-1))):
        for channel in range(sums.shape[1]):
            own, theirs = sign * sums[row, channel], sign * other[row, channel]
            repeats = sums[row + 1, channel] * np.float32(own >= theirs)
            sums[row + 1, channel] = repeats + other[row + 1, channel] * np.float32(theirs >= own)
            sums[row, channel] = sign * max(own, theirs)


@compiled("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], i8, i8)")
def _taper(source: Array, waves: Array, sums: Array, start: int, span: int) -> None:
    """The sums that weigh a sample by its place in the window, and so can't be kept."""
    mask, channels = source.shape[0] - 1, source.shape[1]
    origin, centred = source[start & mask], sums[_TAPERED_ROWS:]
    sums[:] = 0.0
    for time in range(0, span, _AT_ONCE):
        for row in range(_AT_ONCE):
            now, own = source[(start + min(time + row, span - 1)) & mask], centred[row]
            for channel in range(channels):
                own[channel] = now[channel] - origin[channel]
        a, b, c, d = centred[0], centred[1], centred[2], centred[3]
        for part in range(_MEAN + 1):
            total = sums[part]
            wa = waves[time, part]
            wb = waves[time + 1, part]
            wc = waves[time + 2, part]
            wd = waves[time + 3, part]
            for channel in range(channels):
                total[channel] += wa * a[channel] + wb * b[channel] + (wc * c[channel] + wd * d[channel])
        total = sums[_SQUARE]
        for channel in range(channels):
            first = wa * a[channel] * a[channel] + wb * b[channel] * b[channel]
            total[channel] += first + (wc * c[channel] * c[channel] + wd * d[channel] * d[channel])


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
        for part in range(first_missing(summed_until, end, hop, count), last + 1):
            _add_up(source, parts[part % count], start, (part - 1) * hop, part * hop)
        _add_up(source, totals, start, start, end - count * hop)
        for part in range(last + 1 - count, last + 1):
            _join(totals, parts[part % count])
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
    padded = np.pad(waves, ((0, -span % _AT_ONCE), (0, 0)))
    # The last part is the window's totals, and the last rows of the tapered sums are room to work in.
    parts = np.zeros((count_parts(span, space.hop) + 1, _PART_ROWS, channels), np.float32)
    tapered = np.zeros((_TAPERED_ROWS + _AT_ONCE, channels), np.float32)
    buffers = (source, padded, limits, measures, flags, parts, tapered, space.bookmark(), space.cursor)
    return lambda hops: _quality(*buffers, span, space.hop, hops)
