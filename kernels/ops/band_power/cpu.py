import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.band_power import LOG_FLOOR


@compiled("void(f4[:, ::1], f4[:, ::1], i8, f8[:, ::1], i4[:, ::1], f8[:, ::1], i8[::1], i8, i8)")
def _band_power(
    source: Array,
    features: Array,
    column: int,
    table: Array,
    edges: Array,
    scratch: Array,
    cursor: Array,
    hop: int,
    hops: int,
) -> None:
    mask, channels, window = source.shape[0] - 1, source.shape[1], table.shape[1]
    mean, real, imaginary, power = scratch[0], scratch[1], scratch[2], scratch[3]
    for index in range(hops):
        start = cursor[0] + (index + 1) * hop - window
        mean[:] = 0.0
        for time in range(window):
            for channel in range(channels):
                mean[channel] += source[(start + time) & mask, channel]
        mean /= window
        for band in range(edges.shape[0]):
            power[:] = LOG_FLOOR
            for frequency in range(edges[band, 0], edges[band, 1]):
                scratch[1:3] = 0.0
                for time in range(window):
                    phase = frequency * time % window
                    cosine, sine = table[0, phase] * table[2, time], table[1, phase] * table[2, time]
                    for channel in range(channels):
                        value = source[(start + time) & mask, channel] - mean[channel]
                        real[channel] += value * cosine
                        imaginary[channel] += value * sine
                for channel in range(channels):
                    power[channel] += real[channel] ** 2 + imaginary[channel] ** 2
            for channel in range(channels):
                features[index, column + band * channels + channel] = np.log(power[channel])


def bind(space: Workspace, table: Array, edges: Array, source: Array, features: Array, column: int) -> Step:
    arguments = (source, features, column, table, edges, np.zeros((4, source.shape[1])), space.cursor)
    return lambda hops: _band_power(*arguments, space.hop, hops)
