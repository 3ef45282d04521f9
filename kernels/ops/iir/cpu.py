import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace

_NEGLIGIBLE = 1e-100


@compiled("void(f4[:, ::1], f4[:, ::1], f8[:, ::1], f8[:, :, ::1], f8[::1], i8[::1], i8)")
def _iir(
    source: Array, target: Array, sos: Array, state: Array, values: Array, cursor: Array, samples: int
) -> None:
    channels = source.shape[1]
    if cursor[0] == 0:
        state[:] = 0.0
    for sample in range(cursor[0], cursor[0] + samples):
        row = sample & (source.shape[0] - 1)
        for channel in range(channels):
            values[channel] = source[row, channel]
        for section in range(sos.shape[0]):
            b0, b1, b2 = sos[section, 0], sos[section, 1], sos[section, 2]
            a1, a2 = sos[section, 4], sos[section, 5]
            for channel in range(channels):
                value = values[channel]
                output = b0 * value + state[section, 0, channel]
                state[section, 0, channel] = b1 * value + state[section, 1, channel] - a1 * output
                state[section, 1, channel] = b2 * value - a2 * output
                values[channel] = output
        for channel in range(channels):
            target[row, channel] = values[channel]
    # On a flat channel the state decays into denormal numbers, which a CPU computes with very slowly.
    flat = state.reshape(-1)
    for index in range(flat.shape[0]):
        if abs(flat[index]) < _NEGLIGIBLE:
            flat[index] = 0.0


def bind(space: Workspace, sos: Array, state: Array, source: Array, target: Array) -> Step:
    values = np.zeros(source.shape[1])
    return lambda hops: _iir(source, target, sos, state, values, space.cursor, hops * space.hop)
