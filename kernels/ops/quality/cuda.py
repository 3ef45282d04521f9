import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.quality import SWAMPING_SHARE

_SLICES = 16
_kernel = load_kernel(__file__, "quality")


def bind(space: Workspace, waves: Array, limits: Array, source: Array, measures: Array, flags: Array) -> Step:
    channels = source.shape[1]
    sizes = ints(channels, space.mask, space.hop, len(waves))
    arguments = (source, waves, limits, measures, flags, space.cursor, *sizes, np.float32(SWAMPING_SHARE))
    return lambda hops: _kernel((hops, blocks(channels, WARP)), (WARP, _SLICES), arguments)
