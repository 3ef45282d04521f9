import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.course import LOG_FLOOR

_kernel = load_kernel(__file__, "course")


def bind(space: Workspace, parts: int, source: Array, features: Array, column: int) -> Step:
    sizes = ints(source.shape[1], space.mask, space.hop, space.window // parts, features.shape[1], column)
    arguments = (source, features, space.cursor, *sizes, np.float32(LOG_FLOOR))
    return lambda hops: _kernel((hops,), (WARP, parts), arguments)
