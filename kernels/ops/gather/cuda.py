import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import blocks, ints, load_kernel

_THREADS = 128
_kernel = load_kernel(__file__, "gather")


def bind(chosen: Array, rows: Array, target: Array, column: int, log_floor: float) -> Step:
    sizes = ints(len(chosen), rows.shape[1], target.shape[1], column, rows.itemsize, target.itemsize)
    arguments = (chosen, rows, target, *sizes, np.float64(log_floor))
    return lambda hops: _kernel((hops, blocks(len(chosen), _THREADS)), (_THREADS,), arguments)
