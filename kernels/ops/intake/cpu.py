from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace


@compiled("void(f4[:, ::1], i8[::1], f4[:, ::1], i8[::1], i8)")
def _intake(source: Array, source_cursor: Array, target: Array, cursor: Array, samples: int) -> None:
    cursor[0] = source_cursor[0]
    for sample in range(cursor[0], cursor[0] + samples):
        row = sample & (source.shape[0] - 1)
        for channel in range(source.shape[1]):
            target[row, channel] = source[row, channel]


def bind(space: Workspace, pinned_ring: Array, pinned_cursor: Array, target: Array) -> Step:
    return lambda hops: _intake(pinned_ring, pinned_cursor, target, space.cursor, hops * space.hop)


def feeder_for(hop_values: int) -> None:
    """The plain feeder serves every size."""
