from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cuda_backend import WARP, blocks, ints, load_kernel

_MOST_THREADS = 512
_MOST_CACHED = 8192
_kernel = load_kernel(__file__, "trees")


def bind(roots: Array, splits: Array, leaves: Array, features: Array, scores: Array) -> Step:
    width, classes = features.shape[1], leaves.shape[1]
    threads = min(_MOST_THREADS, blocks(len(roots), WARP) * WARP)
    cached = min(width, _MOST_CACHED)
    shared_bytes = 8 * classes + 4 * threads + 4 * cached
    arguments = (features, roots, splits, leaves, scores, *ints(width, cached, len(roots), classes))
    return lambda hops: _kernel((hops,), (threads,), arguments, shared_mem=shared_bytes)
