import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.likeness import FLOOR, MOST_CHANNELS, Stretch

_kernel = load_kernel(__file__, "likeness")


def bind(space: Workspace, stretch: Stretch, pairs: Array, maps: Array, source: Array, rows: Array) -> Step:
    sizes = ints(source.shape[1], space.mask, space.hop, *stretch, len(pairs), len(maps))
    arguments = (source, pairs, maps, rows, space.cursor, *sizes, np.float32(FLOOR))
    return lambda hops: _kernel((hops,), (WARP, MOST_CHANNELS), arguments)
