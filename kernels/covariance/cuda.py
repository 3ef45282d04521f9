from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cuda_backend import blocks, ints, load_kernel
from nervelane.kernels.workspace import Workspace

_SIDE = 16
_kernel = load_kernel(__file__, "covariance")


def bind(space: Workspace, source: Array, covariances: Array) -> Step:
    channels = source.shape[1]
    tiles = blocks(channels, _SIDE)
    arguments = (source, covariances, space.cursor, *ints(channels, space.mask, space.hop, space.window))
    return lambda hops: _kernel((hops, tiles, tiles), (_SIDE, _SIDE), arguments)
