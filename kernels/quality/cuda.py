import numpy as np

from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cuda_backend import WARP, blocks, ints, load_kernel
from nervelane.kernels.quality import SWAMPING_SHARE
from nervelane.kernels.workspace import Workspace

_SLICES = 16
_kernel = load_kernel(__file__, "quality")


def bind(space: Workspace, waves: Array, limits: Array, source: Array, measures: Array, flags: Array) -> Step:
    channels = source.shape[1]
    sizes = ints(channels, space.mask, space.hop, len(waves))
    arguments = (source, waves, limits, measures, flags, space.cursor, *sizes, np.float32(SWAMPING_SHARE))
    return lambda hops: _kernel((hops, blocks(channels, WARP)), (WARP, _SLICES), arguments)
