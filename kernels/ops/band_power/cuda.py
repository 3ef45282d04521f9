import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.band_power import LOG_FLOOR

_SLICES = 16
_kernel = load_kernel(__file__, "band_power")


def bind(space: Workspace, table: Array, edges: Array, source: Array, features: Array, column: int) -> Step:
    channels = source.shape[1]
    sizes = ints(channels, space.mask, space.hop, space.window, features.shape[1], column)
    arguments = (source, features, table, edges, space.cursor, *sizes, np.float64(LOG_FLOOR))
    return lambda hops: _kernel((hops, blocks(channels, WARP), len(edges)), (WARP, _SLICES), arguments)
