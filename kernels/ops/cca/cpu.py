import math

import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.cca import FLOOR

_RIDGE, _SQUARINGS = 1e-9, 24


@compiled("f8(f8[:, ::1], f8[:, :, ::1])")
def _largest(matrix: Array, squares: Array) -> float:
    """The steps are those of cca.cu. `squares` is room for three (waves, waves) matrices."""
    rows, channels = matrix.shape
    count = rows - channels
    for step in range(channels):
        for row in range(step + 1, rows):
            factor = matrix[row, step] / matrix[step, step]
            for channel in range(step + 1, channels):
                matrix[row, channel] -= factor * matrix[step, channel]
    for first in range(count):
        for second in range(count):
            total = 0.0
            for channel in range(channels):
                total += (
                    matrix[channels + first, channel]
                    * matrix[channels + second, channel]
                    / matrix[channel, channel]
                )
            squares[0, first, second] = squares[2, first, second] = total
    for step in range(_SQUARINGS + 1):
        power, trace, product = squares[step % 2], 1e-100, 0.0
        for wave in range(count):
            trace += power[wave, wave]
        for first in range(count):
            for second in range(count):
                total = 0.0
                for wave in range(count):
                    total += power[first, wave] * power[wave, second]
                squares[1 - step % 2, first, second] = total / (trace * trace)
                product += squares[2, first, second] * power[first, second]
    return product / trace


@compiled(
    "void(f4[:, ::1], f8[:, :, ::1], f8[:, :, ::1], f4[:, ::1], f8[:, ::1], f8[:, :, ::1], "
    "i8[::1], f8, i8, b1, b1, i8, i8)"
)
def _cca(
    source: Array,
    covariances: Array,
    waves: Array,
    features: Array,
    matrix: Array,
    squares: Array,
    cursor: Array,
    share: float,
    column: int,
    is_first: bool,
    is_last: bool,
    hop: int,
    hops: int,
) -> None:
    (stimuli, window, count), mask, channels = waves.shape, len(source) - 1, source.shape[1]
    for index in range(hops):
        start, ridge = cursor[0] + (index + 1) * hop - window, 1e-30
        for channel in range(channels):
            ridge += _RIDGE * covariances[index, channel, channel] / channels
        for stimulus in range(stimuli):
            matrix.fill(0.0)
            for row in range(channels):
                for channel in range(channels):
                    matrix[row, channel] = window * (
                        covariances[index, row, channel] + (row == channel) * ridge
                    )
            for time in range(window):
                for channel in range(channels):
                    value = np.float64(source[(start + time) & mask, channel]) - source[start & mask, channel]
                    for wave in range(count):
                        matrix[channels + wave, channel] += waves[stimulus, time, wave] * value
            total = (0.0 if is_first else features[index, column + stimulus]) + share * _largest(
                matrix, squares
            )
            features[index, column + stimulus] = math.log(total + FLOOR) if is_last else total


def bind(space: Workspace, arrays: tuple[Array, ...], share: float, *place: int) -> Step:
    source, _, waves, _ = arrays
    channels, count = source.shape[1], waves.shape[2]
    room = np.zeros((channels + count, channels)), np.zeros((3, count, count))
    return lambda hops: _cca(*arrays, *room, space.cursor, share, *place, space.hop, hops)
