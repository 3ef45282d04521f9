from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cuda_backend import WARP, blocks, ints, load_kernel
from nervelane.kernels.workspace import Workspace


def bind(space: Workspace, sos: Array, state: Array, source: Array, target: Array) -> Step:
    kernel = load_kernel(__file__, "iir", SECTIONS=len(sos))
    channels = source.shape[1]
    buffers = (source, target, sos, state, space.cursor)
    # One warp to a block spreads the channels over as many multiprocessors as possible.
    grid = (blocks(channels, WARP),)
    return lambda hops: kernel(grid, (WARP,), (*buffers, *ints(channels, space.mask, hops * space.hop)))
