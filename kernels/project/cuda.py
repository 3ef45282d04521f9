from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cuda_backend import WARP, blocks, ints, load_kernel
from nervelane.kernels.workspace import Workspace

_ROWS = _SLICES = 8
_kernel = load_kernel(__file__, "project")


def bind(space: Workspace, new: Array, old: Array, fade: Array, source: Array, target: Array) -> Step:
    inputs, outputs = new.shape

    def step(hops: int) -> None:
        samples = hops * space.hop
        sizes = ints(inputs, outputs, space.mask, samples)
        grid = (blocks(samples, _ROWS), blocks(outputs, WARP))
        _kernel(grid, (WARP, _SLICES), (source, target, new, old, fade, space.cursor, *sizes))

    return step
