import cupy
import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel

_WARPS = 8
_pack, _count = (load_kernel(__file__, name) for name in ("pack", "count"))


class Counter:
    def __init__(self, rows: NDArray[np.bool_]) -> None:
        count, items = rows.shape
        self._quads = blocks(count, 128)
        self._bits = cupy.empty((items, 4 * self._quads), np.uint32)
        uploaded = cupy.empty(rows.shape, np.bool_)
        uploaded.set(np.ascontiguousarray(rows))
        arguments = (uploaded, self._bits, *ints(count, items, 4 * self._quads))
        _pack((blocks(self._bits.size, _WARPS * WARP),), (_WARPS * WARP,), arguments)

    def count(
        self, sets: NDArray[np.int32], offsets: NDArray[np.int64], first: int, candidates: int
    ) -> NDArray[np.int32]:
        supports = cupy.empty(candidates, np.int32)
        arrays = (self._bits, cupy.asarray(sets), cupy.asarray(offsets), supports)
        arguments = (*arrays, np.int64(first), *ints(candidates, *sets.shape, self._quads))
        _count((blocks(candidates, _WARPS),), (WARP, _WARPS), arguments)
        return np.asarray(supports.get())
