import cupy
import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel

_CHUNK = 255
_MOST_THREADS = 256
_LOGS = np.arange(_CHUNK + 1) * np.log2(np.maximum(np.arange(_CHUNK + 1), 1))
_count, _stitch, _total = (load_kernel(__file__, name) for name in ("count", "stitch", "total"))


def refined(values: Array, order: Array, firsts: Array) -> NDArray[np.float64]:
    rows, attributes = values.shape
    chunks, threads = blocks(rows, _CHUNK), min(blocks(attributes, WARP) * WARP, _MOST_THREADS)
    grid = (chunks, blocks(attributes, threads), 2)
    heads, tails = cupy.empty((2, 2, chunks, attributes), np.uint64)
    sums, result = cupy.empty(heads.shape, np.float64), cupy.empty((2, attributes), np.float64)
    parts = (heads, tails, sums, cupy.empty((2, chunks), np.int32))
    _count(grid, (threads,), (values, order, firsts, cupy.asarray(_LOGS), *parts, *ints(rows, attributes)))
    _stitch(grid, (threads,), (*parts, *ints(attributes)))
    _total((blocks(attributes, WARP), 2), (WARP, WARP), (sums, result, *ints(chunks, attributes)))
    return np.asarray(result.get())
