from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, ints, load_kernel

_measure = load_kernel(__file__, "measure")


def bind(vectors: Array, squares: Array) -> Step:
    _, classes, width = vectors.shape
    return lambda hops: _measure((hops * classes,), (WARP,), (vectors, squares, *ints(width)))
