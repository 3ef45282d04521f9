import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.envelope import CLIP, Belief


def bind(space: Workspace, belief: Belief, arrays: tuple[Array, ...], column: int) -> Step:
    kernel = load_kernel(__file__, "envelope", OWN=blocks(belief.levels, WARP))
    channels, width = arrays[0].shape[1], arrays[1].shape[1]
    sizes = ints(channels, space.mask, space.hop, width, column, belief.levels, belief.gaussian)
    arguments = (*arrays, space.cursor, *map(np.float64, (belief.drift, belief.jump, CLIP)), *sizes)
    return lambda hops: kernel((channels,), (WARP,), (*arguments, *ints(hops)))
