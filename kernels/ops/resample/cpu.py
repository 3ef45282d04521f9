from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace


@compiled("void(f4[:, ::1], f4[:, ::1], i4[::1], f8[:, ::1], i8[::1], i8[::1], i8, i8)")
def _resample(
    source: Array,
    target: Array,
    columns: Array,
    table: Array,
    cursor: Array,
    lower_cursor: Array,
    down: int,
    samples: int,
) -> None:
    up, taps = table.shape
    first = lower_cursor[0] = cursor[0] // down * up
    for sample in range(first, first + samples):
        latest, phase = divmod((sample + 1) * down - 1, up)
        for output in range(len(columns)):
            total = 0.0
            for tap in range(min(taps, latest + 1)):
                total += table[phase, tap] * source[(latest - tap) & (len(source) - 1), columns[output]]
            target[sample & (len(target) - 1), output] = total


def bind(
    space: Workspace, lower: Workspace, columns: Array, table: Array, down: int, source: Array, target: Array
) -> Step:
    return lambda hops: _resample(
        source, target, columns, table, space.cursor, lower.cursor, down, hops * lower.hop
    )
