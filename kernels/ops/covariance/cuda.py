from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace

_SIDE = 16
_kernel = load_kernel(__file__, "covariance")


def bind(space: Workspace, source: Array, templates: Array, covariances: Array) -> Step:
    channels = templates.shape[1] + source.shape[1]
    tiles = blocks(channels, _SIDE)
    sizes = ints(channels, templates.shape[1], space.mask, space.hop, space.window)
    arguments = (source, templates, covariances, space.cursor, *sizes)
    return lambda hops: _kernel((hops, tiles, tiles), (_SIDE, _SIDE), arguments)
