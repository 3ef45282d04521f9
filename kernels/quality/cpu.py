import numpy as np

from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cpu_backend import compiled
from nervelane.kernels.quality import (
    CLIPPED,
    LEAST_SWING,
    LEVEL,
    LOW_LEVEL,
    MAINS_50,
    MEASURES,
    STILL,
    SWAMPING_SHARE,
)
from nervelane.kernels.workspace import Workspace

_ENERGY, _TOP, _BOTTOM, _REPEATS, _SQUARE, _MAINS = range(6)
_MEAN = _MAINS + 4
_TOTALS = _MEAN + 1


@compiled("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], i8)")
def _add_up(source: Array, waves: Array, totals: Array, start: int) -> None:
    mask, channels = source.shape[0] - 1, source.shape[1]
    origin, energy, repeats = source[start & mask], totals[_ENERGY], totals[_REPEATS]
    top, bottom = totals[_TOP], totals[_BOTTOM]
    totals[:] = 0.0
    top[:] = origin
    bottom[:] = origin
    # Short loops over few arrays, because LLVM vectorises no loop that needs many overlap checks.
    for time in range(1, len(waves)):
        now, before = source[(start + time) & mask], source[(start + time - 1) & mask]
        for channel in range(channels):
            step = now[channel] - before[channel]
            energy[channel] += step * step
            top[channel] = max(top[channel], now[channel])
            bottom[channel] = min(bottom[channel], now[channel])
        taper = waves[time, 4]
        for channel in range(channels):
            centred = now[channel] - origin[channel]
            totals[_SQUARE, channel] += centred * centred * taper
        for part in range(5):
            wave = waves[time, part]
            for channel in range(channels):
                totals[_MAINS + part, channel] += (now[channel] - origin[channel]) * wave
    for time in range(1, len(waves)):
        now, before = source[(start + time) & mask], source[(start + time - 1) & mask]
        for channel in range(channels):
            at_rail = (now[channel] == top[channel]) | (now[channel] == bottom[channel])
            repeats[channel] += np.float32(at_rail & (now[channel] == before[channel]))


@compiled("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, :, ::1], u1[:, ::1], f4[:, ::1], i8[::1], i8, i8)")
def _quality(
    source: Array,
    waves: Array,
    limits: Array,
    measures: Array,
    flags: Array,
    totals: Array,
    cursor: Array,
    hop: int,
    hops: int,
) -> None:
    span, mask = len(waves), source.shape[0] - 1
    for index in range(hops):
        last = cursor[0] + (index + 1) * hop - 1
        _add_up(source, waves, totals, last + 1 - span)
        found = measures[index]
        for channel in range(source.shape[1]):
            swings = totals[_TOP, channel] - totals[_BOTTOM, channel] > limits[LEAST_SWING, channel]
            found[LEVEL, channel] = np.sqrt(totals[_ENERGY, channel] / (span - 1))
            found[CLIPPED, channel] = totals[_REPEATS, channel] / span if swings else 0.0
            variance = totals[_SQUARE, channel] - totals[_MEAN, channel] ** 2
            for mains in range(2):
                row = _MAINS + 2 * mains
                squared = totals[row, channel] ** 2 + totals[row + 1, channel] ** 2
                swamps = squared > 2 * SWAMPING_SHARE * variance
                found[MAINS_50 + mains, channel] = np.sqrt(squared) if swamps else 0.0
            still, newest = 0, source[last & mask, channel]
            while still < span - 1 and source[(last - 1 - still) & mask, channel] == newest:
                still += 1
            found[STILL, channel] = still
            bits = int(found[LEVEL, channel] < limits[LOW_LEVEL, channel]) << LOW_LEVEL
            for measure in range(MEASURES):
                bits |= int(found[measure, channel] > limits[measure, channel]) << measure
            flags[index, channel] = bits


def bind(space: Workspace, waves: Array, limits: Array, source: Array, measures: Array, flags: Array) -> Step:
    totals = np.zeros((_TOTALS, source.shape[1]), np.float32)
    return lambda hops: _quality(
        source, waves, limits, measures, flags, totals, space.cursor, space.hop, hops
    )
