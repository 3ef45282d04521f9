from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace

_MOST_WARPS = 8
_MOST_SERIAL_SECTIONS = 12
"""More don't fit in a thread's registers."""
_LONG_SAMPLES = 100
"""With fewer, filling the wavefront takes longer than it saves."""


def bind(space: Workspace, sos: Array, state: Array, source: Array, target: Array) -> Step:
    serial, wavefront = (load_kernel(__file__, name, SECTIONS=len(sos)) for name in ("iir", "wavefront"))
    channels, warps = source.shape[1], blocks(len(sos), blocks(len(sos), _MOST_WARPS))
    buffers, grid = (source, target, sos, state, space.cursor), (blocks(channels, WARP),)

    def step(hops: int) -> None:
        samples = hops * space.hop
        is_short = samples < _LONG_SAMPLES and len(sos) <= _MOST_SERIAL_SECTIONS
        kernel, block = (serial, (WARP,)) if is_short else (wavefront, (WARP, warps))
        kernel(grid, block, (*buffers, *ints(channels, space.mask, samples)))

    return step
