from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel

_THREADS = 128
_unfold, _measure = (load_kernel(__file__, name) for name in ("unfold", "measure"))


def bind_unfold(places: Array, features: Array, matrices: Array) -> Step:
    arguments = (places, features, matrices, *ints(len(places), features.shape[1]))
    return lambda hops: _unfold((hops, blocks(len(places), _THREADS)), (_THREADS,), arguments)


def bind_measure(vectors: Array, squares: Array) -> Step:
    _, classes, width = vectors.shape
    return lambda hops: _measure((hops * classes,), (WARP,), (vectors, squares, *ints(width)))
