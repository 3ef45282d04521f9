from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled


@compiled("void(i4[::1], i8, f4[:, ::1], f4[:, ::1], i8, i8)")
def _contrast(kinds: Array, channels: int, rows: Array, features: Array, column: int, hops: int) -> None:
    for window in range(hops):
        for index in range(len(kinds)):
            start, total = kinds[index] * channels, 0.0
            for channel in range(channels):
                total += rows[window, start + channel]
            for channel in range(channels):
                features[window, column + index * channels + channel] = (
                    rows[window, start + channel] - total / channels
                )


def bind(kinds: Array, channels: int, rows: Array, features: Array, column: int) -> Step:
    return lambda hops: _contrast(kinds, channels, rows, features, column, hops)
