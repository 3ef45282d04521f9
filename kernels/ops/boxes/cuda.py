from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace

_STRETCHES = 8
_WARPS = 4
_rectify = load_kernel(__file__, "rectify")
_boxes = load_kernel(__file__, "boxes")


def bind(
    space: Workspace,
    slice_hops: int,
    source: Array,
    levels: Array,
    images: Array,
    pairs: Array,
    features: Array,
) -> Step:
    channels, level_mask = source.shape[1], len(levels) - 1
    first = (source, levels, space.cursor, *ints(channels, space.mask, level_mask, space.hop))
    sizes = ints(channels, level_mask, space.hop, images.shape[1] - 1, slice_hops, len(pairs))
    second = (levels, images, pairs, features, space.cursor, *sizes)

    def step(hops: int) -> None:
        _rectify((hops, blocks(channels, WARP)), (WARP, _STRETCHES), first)
        _boxes((hops,), (WARP * _WARPS,), second)

    return step
