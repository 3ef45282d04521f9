import numpy as np

from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cuda_backend import WARP, blocks, ints, load_kernel
from nervelane.kernels.envelope import CLIP, Belief
from nervelane.kernels.workspace import Workspace


def bind(space: Workspace, belief: Belief, arrays: tuple[Array, ...], column: int) -> Step:
    kernel = load_kernel(__file__, "envelope", OWN=blocks(belief.levels, WARP))
    channels, width = arrays[0].shape[1], arrays[1].shape[1]
    sizes = ints(channels, space.mask, space.hop, width, column, belief.levels, belief.gaussian)
    arguments = (*arrays, space.cursor, *map(np.float64, (belief.drift, belief.jump, CLIP)), *sizes)
    return lambda hops: kernel((channels,), (WARP,), (*arguments, *ints(hops)))
