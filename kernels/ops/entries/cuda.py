import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import blocks, ints, load_kernel
from nervelane.kernels.ops.tangent import FLOOR

_THREADS = 128
_kernel = load_kernel(__file__, "entries")


def bind(places: Array, matrices: Array, features: Array, column: int, log: bool) -> Step:
    sizes = ints(len(places), matrices.shape[1], features.shape[1], column, log)
    arguments = (places, matrices, features, *sizes, np.float64(FLOOR))
    return lambda hops: _kernel((hops, blocks(len(places), _THREADS)), (_THREADS,), arguments)
