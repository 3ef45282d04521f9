import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.hudgins import LOG_FLOOR

_SECTOR = _AHEAD = 8
_kernel = load_kernel(__file__, "hudgins")


def bind(space: Workspace, source: Array, features: Array, column: int, threshold: float, log: bool) -> Step:
    channels = source.shape[1]
    sizes = ints(channels, space.mask, space.hop, space.window, features.shape[1], column, log)
    arguments = (source, features, space.cursor, *sizes, np.float32(threshold), np.float32(LOG_FLOOR))
    slices = WARP // _SECTOR * min(blocks(space.window, WARP // _SECTOR * _AHEAD), WARP)
    return lambda hops: _kernel((hops, blocks(channels, _SECTOR)), (_SECTOR, slices), arguments)
