import numpy as np

from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cuda_backend import WARP, blocks, ints, load_kernel
from nervelane.kernels.errors import BackendError

_MOST_THREADS = 512
_MOST_CACHED = 8192
_MOST_SHARED_BYTES = 48 << 10
_kernel = load_kernel(__file__, "trees")


def bind(
    roots: Array,
    splits: Array,
    leaves: Array,
    starts: Array,
    first_sums: Array,
    divisor: float,
    transform: int,
    features: Array,
    scores: Array,
) -> Step:
    width, outputs = features.shape[1], len(first_sums)
    threads = min(_MOST_THREADS, blocks(len(roots), WARP) * WARP)
    work_bytes = 8 * outputs + 4 * threads
    if work_bytes > _MOST_SHARED_BYTES:
        raise BackendError(f"Trees with {outputs} outputs are too wide for the GPU. Use the back end cpu.")
    cached = min(width, _MOST_CACHED, (_MOST_SHARED_BYTES - work_bytes) // 4)
    sizes = ints(width, cached, len(roots), outputs, len(starts) > 1, transform)
    arguments = (features, roots, splits, leaves, starts, first_sums, scores, np.float64(divisor), *sizes)
    return lambda hops: _kernel((hops,), (threads,), arguments, shared_mem=work_bytes + 4 * cached)
