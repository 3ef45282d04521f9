from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace

_THREADS = 128
_kernel = load_kernel(__file__, "resample")


def bind(
    space: Workspace, lower: Workspace, columns: Array, table: Array, down: int, source: Array, target: Array
) -> Step:
    up, taps = table.shape
    buffers = (source, target, columns, table, space.cursor, lower.cursor)
    sizes = ints(source.shape[1], len(columns), space.mask, lower.mask, up, down, taps)

    def step(hops: int) -> None:
        values = hops * lower.hop * len(columns)
        _kernel((blocks(values, _THREADS),), (_THREADS,), (*buffers, *sizes, *ints(values)))

    return step
