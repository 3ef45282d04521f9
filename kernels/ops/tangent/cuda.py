import cupy
import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.ops.tangent import FLOOR

_TEAM = 8
_SHARED_BYTES = 48 * 1024
_MOST_SPILLING_BLOCKS = 132
_kernel = load_kernel(__file__, "tangent")


def bind(whitener: Array, ridge: float, covariances: Array, features: Array, column: int) -> Step:
    most_windows, size, _ = covariances.shape
    work_bytes = 2 * size * size * 8
    spills = work_bytes > _SHARED_BYTES
    most_blocks = min(most_windows, _MOST_SPILLING_BLOCKS) if spills else most_windows
    spill = cupy.empty((most_blocks, 2, size, size) if spills else 1, np.float64)
    threads = min(1024, blocks(blocks(size, 2) * _TEAM, WARP) * WARP)

    def step(hops: int) -> None:
        sizes = ints(size, features.shape[1], column, hops, spills)
        arguments = (covariances, whitener, features, spill, *sizes, np.float64(ridge), np.float64(FLOOR))
        _kernel((min(hops, most_blocks),), (threads,), arguments, shared_mem=0 if spills else work_bytes)

    return step
