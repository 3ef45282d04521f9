import numpy as np

from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cuda_backend import blocks, ints, load_kernel, processors
from nervelane.kernels.workspace import Workspace

_THREADS = 512
_kernel = load_kernel(__file__, "intake")


def bind(space: Workspace, pinned_ring: Array, pinned_cursor: Array, target: Array) -> Step:
    channels = target.shape[1]
    # The same blocks in every launch, so that each knows where the last one ended.
    grid = min(blocks(space.max_hops * space.hop * channels, _THREADS), processors())
    buffers = (pinned_ring, pinned_cursor, target, space.cursor, space.backend.zeros((grid,), np.int64))
    return lambda hops: _kernel(
        (grid,), (_THREADS,), (*buffers, *ints(channels, space.mask, hops * space.hop))
    )
