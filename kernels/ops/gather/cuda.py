from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import ints, load_kernel

_THREADS = 128
_kernel = load_kernel(__file__, "gather")


def bind(chosen: Array, rows: Array, features: Array, column: int) -> Step:
    arguments = (chosen, rows, features, *ints(len(chosen), rows.shape[1], features.shape[1], column))
    return lambda hops: _kernel((hops,), (_THREADS,), arguments)
