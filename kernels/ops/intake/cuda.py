from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace

_THREADS = 256
_MOST_BLOCKS = 1024
_LEAST_IN_PLACE_VALUES = 1 << 14
"""The host passes over fewer in less time than it takes to find out where they lie."""
_kernel = load_kernel(__file__, "intake")


def bind(space: Workspace, pinned_ring: Array, pinned_cursor: Array, target: Array) -> Step:
    channels = target.shape[1]
    width = 1 if channels % 4 else 4

    def step(hops: int) -> None:
        samples = hops * space.hop
        grid = min(blocks(samples * channels // width, _THREADS), _MOST_BLOCKS)
        buffers = (pinned_ring, pinned_cursor, target, space.cursor)
        _kernel((grid,), (_THREADS,), (*buffers, *ints(channels, space.mask, samples)))

    return step


def feeder_for(hop_values: int) -> type | None:
    """The kind of feeder for a live hop of this size, unless that is the plain one."""
    if hop_values < _LEAST_IN_PLACE_VALUES:
        return None
    from nervelane.kernels.ops.intake.in_place import InPlaceFeeder

    return InPlaceFeeder
