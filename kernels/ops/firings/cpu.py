import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace


# Every product is of one whole copy, so the compiler's order of its sum doesn't depend on the chunking.
@compiled("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[::1], i8[::1], i8)", fastmath=True)
def _separate(
    signal: Array, filters: Array, sources: Array, latest: Array, cursor: Array, samples: int
) -> None:
    mask, channels = len(signal) - 1, signal.shape[1]
    delays = len(latest) // channels
    for time in range(cursor[0], cursor[0] + samples):
        for delay in range(delays):
            then = time + 1 - delays + delay
            row, copy = signal[then & mask], latest[delay * channels :]
            for channel in range(channels):
                copy[channel] = row[channel] if then >= 0 else 0
        for unit in range(len(filters)):
            weights, total = filters[unit], np.float32(0)
            for place in range(len(latest)):
                total += weights[place] * latest[place]
            sources[unit, time & mask] = total


@compiled("void(f4[:, ::1], f4[::1], i4[:, :, ::1], f4[:, ::1], i8[::1], i8, i8, i8, i8)", allocates=True)
def _fire(
    sources: Array,
    taper: Array,
    ages: Array,
    features: Array,
    cursor: Array,
    hop: int,
    reach: int,
    column: int,
    hops: int,
) -> None:
    mask, length = sources.shape[1] - 1, len(taper)
    ages[:hops] = 0
    firings = np.empty((length + hops * hop) // (reach + 1) + 1, np.int64)
    for unit, ring in enumerate(sources):
        count = 0
        for time in range(max(cursor[0] + hop - reach - length, 0), cursor[0] + hops * hop - reach):
            height = ring[time & mask]
            if height > 1:
                for step in range(1, reach + 1):
                    if (time >= step and ring[time - step & mask] >= height) or ring[
                        time + step & mask
                    ] > height:
                        break
                else:
                    firings[count], count = time, count + 1
        first = last = 0
        for index in range(hops):
            stop, rate = cursor[0] + (index + 1) * hop - reach, 0.0
            while last < count and firings[last] < stop:
                if firings[last] >= stop - hop:
                    ages[index, unit, (firings[last] - stop + hop) // (reach + 1)] = (
                        stop + reach - 1 - firings[last]
                    )
                last += 1
            while first < last and firings[first] < stop - length:
                first += 1
            for time in firings[first:last]:
                rate += taper[time - stop + length]
            features[index, column + unit] = rate if last - first > 1 else 0


def bind(
    space: Workspace,
    filters: Array,
    taper: Array,
    reach: int,
    signal: Array,
    sources: Array,
    ages: Array,
    features: Array,
    column: int,
) -> Step:
    latest = np.zeros(filters.shape[1], np.float32)

    def step(hops: int) -> None:
        _separate(signal, filters, sources, latest, space.cursor, hops * space.hop)
        _fire(sources, taper, ages, features, space.cursor, space.hop, reach, column, hops)

    return step
