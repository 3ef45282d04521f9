import numpy as np

from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cpu_backend import compiled
from nervelane.kernels.workspace import Workspace


@compiled("void(f4[:, ::1], f8[:, :, ::1], f8[:, ::1], f8[::1], i8[::1], i8, i8)")
def _covariance(
    source: Array, covariances: Array, centred: Array, mean: Array, cursor: Array, hop: int, hops: int
) -> None:
    mask = source.shape[0] - 1
    window, channels = len(centred), source.shape[1]
    first = centred.shape[1] - channels
    for index in range(hops):
        start = cursor[0] + (index + 1) * hop - window
        mean[:] = 0.0
        for time in range(window):
            for channel in range(channels):
                mean[channel] += source[(start + time) & mask, channel]
        mean /= window
        for time in range(window):
            for channel in range(channels):
                centred[time, first + channel] = source[(start + time) & mask, channel] - mean[channel]
        # Every window has one shape and one address, so BLAS sums it in one order.
        matrix = covariances[index]
        np.dot(centred.T, centred, matrix)
        matrix /= window


def bind(space: Workspace, source: Array, templates: Array, covariances: Array) -> Step:
    centred = np.pad(templates - templates.mean(axis=0, dtype=np.float64), ((0, 0), (0, source.shape[1])))
    mean = np.zeros(source.shape[1])
    return lambda hops: _covariance(source, covariances, centred, mean, space.cursor, space.hop, hops)
