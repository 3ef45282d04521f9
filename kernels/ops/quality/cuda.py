import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.quality import SWAMPING_SHARE

_THREADS = 512
_LONG_SPAN = 1024
"""A longer one is shared among more blocks, to end before the projection needs every multiprocessor."""


def bind(space: Workspace, waves: Array, limits: Array, source: Array, measures: Array, flags: Array) -> Step:
    channels = source.shape[1]
    columns = WARP // 2 if len(waves) > _LONG_SPAN else WARP
    kernel, block = load_kernel(__file__, "quality", COLUMNS=columns), (columns, _THREADS // columns)
    sizes = ints(channels, space.mask, space.hop, len(waves))
    arguments = (source, waves, limits, measures, flags, space.cursor, *sizes, np.float32(SWAMPING_SHARE))
    return lambda hops: kernel((hops, blocks(channels, columns)), block, arguments)
