import cupy
import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends.cuda import blocks, ints, load_kernel
from nervelane.kernels.ops.lda_subsets import MARGIN_UNIT, RIDGE, Statistics

_THREADS = 256
_CLASS_GROUP = 8
_MOST_SHARED_BYTES = 48 << 10
_MOST_SPILL_BYTES = 256 << 20
_kernel = load_kernel(__file__, "lda_subsets")


def score(
    known: Statistics, columns: NDArray[np.int32], starts: NDArray[np.int32], shrinkage: float
) -> NDArray[np.int64]:
    splits, classes, width = known.means.shape
    subsets, size = len(starts) - 1, int(np.diff(starts).max())
    padded = blocks(classes, _CLASS_GROUP) * _CLASS_GROUP
    # In float64 values. Both parts are even, which keeps the weights aligned for 16-byte loads.
    space = blocks((size + classes) * (size | 1), 2) * 2 + (size + 1) * padded // 2
    spills = 8 * space > _MOST_SHARED_BYTES
    batch = min(max(_MOST_SPILL_BYTES // (8 * space * splits), 1), subsets) if spills else subsets
    spill = cupy.empty(batch * splits * space, np.float64) if spills else np.uint64(0)
    totals = cupy.zeros((2, subsets, classes), np.uint64)
    arrays = (*known, cupy.asarray(columns), cupy.asarray(starts), totals, spill, np.int64(space))
    numbers = (np.float64(shrinkage), np.float64(RIDGE), np.float32(MARGIN_UNIT))
    for first in range(0, subsets, batch):
        arguments = (*arrays, *ints(first, subsets, width, classes), *numbers)
        grid = (min(batch, subsets - first), splits)
        _kernel(grid, (_THREADS,), arguments, shared_mem=0 if spills else 8 * space)
    return np.asarray(totals.get().view(np.int64))
