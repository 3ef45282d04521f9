from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel, processors
from nervelane.kernels.backends.workspace import Workspace

_SLICES = 8
_SHAPES = [
    (rows, columns * WARP, load_kernel(__file__, "project", ROWS=rows, COLUMNS=columns, STEPS=steps))
    for rows, columns, steps in ((20, 4, 8), (8, 1, 32))
]
"""Large blocks read the weights less often, and small ones spread a short chunk over more multiprocessors."""


def bind(space: Workspace, new: Array, old: Array, fade: Array, source: Array, target: Array) -> Step:
    inputs, outputs = new.shape

    def step(hops: int) -> None:
        samples = hops * space.hop
        for rows, columns, kernel in _SHAPES:  # noqa: B007
            grid = (blocks(samples, rows), blocks(outputs, columns))
            if 2 * outputs > columns and 2 * grid[0] * grid[1] > processors():
                break
        sizes = ints(inputs, outputs, space.mask, samples)
        kernel(grid, (WARP, _SLICES), (source, target, new, old, fade, space.cursor, *sizes))

    return step
