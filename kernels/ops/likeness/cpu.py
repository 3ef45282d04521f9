import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled, inlined
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.likeness import FLOOR, Stretch


@inlined
def _sign(source: Array, pairs: Array, row: Array, start: int, stop: int, is_differenced: bool) -> None:
    mask, count, level = len(source) - 1, len(pairs), 0.0
    for place in range(count):
        channel, partner = pairs[place, 0], pairs[place, 1]
        power = partners = crossed = lagged = previous = 0.0
        for time in range(start + is_differenced, stop):
            own, other = np.float64(source[time & mask, channel]), np.float64(source[time & mask, partner])
            if is_differenced:
                own, other = own - source[time - 1 & mask, channel], other - source[time - 1 & mask, partner]
            power += own * own
            partners += other * other
            crossed += own * other
            lagged += own * previous
            previous = own
        row[1 + place] = np.log((power + FLOOR) / (stop - start))
        row[1 + count + place] = crossed / np.sqrt((power + FLOOR) * (partners + FLOOR))
        row[1 + 2 * count + place] = lagged / (power + FLOOR)
        level += row[1 + place]
    row[0] = level / count
    for place in range(count):
        row[1 + place] -= row[0]


@compiled("void(f4[:, ::1], i4[:, ::1], f4[:, :, ::1], f4[:, ::1], f4[::1], i8[::1], i8, i8, i8, b1, i8)")
def _likeness(
    source: Array,
    pairs: Array,
    maps: Array,
    rows: Array,
    mapped: Array,
    cursor: Array,
    hop: int,
    samples: int,
    lag: int,
    is_differenced: bool,
    hops: int,
) -> None:
    width = len(mapped)
    for index in range(hops):
        row, stop = rows[index], cursor[0] + (index + 1) * hop - lag
        _sign(source, pairs, row, stop - samples, stop, is_differenced)
        for number in range(len(maps)):
            for output in range(width):
                mapped[output] = maps[number, width, output]
            for place in range(width):
                value = row[place]
                for output in range(width):
                    mapped[output] += value * maps[number, place, output]
            squares = 0.0
            for output in range(1, width):
                squares += mapped[output] ** 2
            row[width + number], row[width + len(maps) + number] = squares / (width - 1), mapped[0]


def bind(space: Workspace, stretch: Stretch, pairs: Array, maps: Array, source: Array, rows: Array) -> Step:
    arguments = (source, pairs, maps, rows, np.zeros(maps.shape[2], np.float32), space.cursor, space.hop)
    return lambda hops: _likeness(*arguments, *stretch, hops)
