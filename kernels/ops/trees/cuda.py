import cupy
import numpy as np

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.errors import BackendError

_MOST_THREADS = 512
_MOST_CACHED = 8192
_LEAST_SPLITS = 32
"""Smaller trees are walked in less time than another kernel takes."""
_MOST_SHARED_BYTES = 48 << 10
_trees, _descend = load_kernel(__file__, "trees"), load_kernel(__file__, "descend")


def bind(tables: tuple[Array, ...], divisor: float, transform: int, features: Array, scores: Array) -> Step:
    roots, splits, leaves, starts, first_sums = tables
    width, outputs = features.shape[1], len(first_sums)
    threads = min(_MOST_THREADS, blocks(len(roots), WARP) * WARP)
    work_bytes = 8 * outputs + 4 * threads
    if work_bytes > _MOST_SHARED_BYTES:
        raise BackendError(f"Trees with {outputs} outputs are too wide for the GPU. Use the back end cpu.")
    cached = min(width, _MOST_CACHED, (_MOST_SHARED_BYTES - work_bytes) // 4)

    def add_up(roots: Array, cached: int) -> Step:
        sizes = ints(width, cached, len(roots), outputs, len(starts) > 1, transform)
        arguments = (features, roots, splits, leaves, starts, first_sums, scores, np.float64(divisor), *sizes)
        return lambda hops: _trees((hops,), (threads,), arguments, shared_mem=work_bytes + 4 * cached)

    if len(features) > 1 or len(splits) < _LEAST_SPLITS * len(roots):
        return add_up(roots, cached)
    reached, grid = cupy.empty_like(roots), (blocks(len(roots) * WARP, _MOST_THREADS),)
    arguments = (features, roots, splits, reached, *ints(cached, len(roots), len(splits) - 1))
    return in_order(
        [lambda _: _descend(grid, (_MOST_THREADS,), arguments, shared_mem=4 * cached), add_up(reached, 0)]
    )
