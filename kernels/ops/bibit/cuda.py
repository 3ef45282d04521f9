import contextlib
from collections.abc import Iterator

import cupy
import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends.cuda import blocks, ints, load_kernel
from nervelane.kernels.ops.bibit import MIXER, Words

_THREADS = 256
_TILE_WORDS = 1024
_ENOUGH_BLOCKS = 8192


@contextlib.contextmanager
def searcher(
    device: int, rows: Words, weights: NDArray[np.int32], slots: int, chunk: int
) -> Iterator["_Searcher"]:
    with cupy.cuda.Device(device):
        try:
            yield _Searcher(rows, weights, slots, chunk)
        finally:
            if device:  # `Backend.batch` sees only the first device's pool.
                cupy.get_default_memory_pool().free_all_blocks()


class _Searcher:
    def __init__(self, rows: Words, weights: NDArray[np.int32], slots: int, chunk: int) -> None:
        words = rows.shape[1]
        self._enter, self._remember, self._support, self._keep = (
            load_kernel(__file__, name, WORDS=words) for name in ("enter", "remember", "support", "keep")
        )
        self._per_block = _THREADS * (8 // words if words < 4 else 1)
        self._tiles = blocks(len(rows), blocks(_TILE_WORDS, words))
        self._rows = (cupy.asarray(rows), cupy.asarray(weights))
        self._table, self._fresh = cupy.empty(slots, np.uint64), cupy.empty(chunk, np.uint64)
        self._supports, self._kept = cupy.empty(chunk, np.int32), cupy.empty((chunk, 2), np.uint64)
        self._counters = cupy.empty(2, np.int32)
        self._hashing = (np.int32(slots.bit_length() - 1), np.uint64(MIXER))
        self._table.data.memset_async(0xFF, self._table.nbytes)

    def restart(self, known: NDArray[np.int64]) -> None:
        self._table.data.memset_async(0xFF, self._table.nbytes)
        if len(known):
            arguments = (self._rows[0], self._table, cupy.asarray(known.view(np.uint64)), *ints(len(known)))
            self._remember((blocks(len(known), _THREADS),), (_THREADS,), (*arguments, *self._hashing))

    def search(
        self, first: int, pairs: int, min_columns: int, min_rows: int
    ) -> tuple[int, NDArray[np.int64], NDArray[np.int32]]:
        self._counters.data.memset_async(0, self._counters.nbytes)
        arrays = (*self._rows, self._table, self._fresh, self._counters)
        sizes = (np.int64(first), *ints(pairs, min_columns), *self._hashing)
        self._enter((blocks(pairs, _THREADS),), (_THREADS,), (*arrays, *sizes))
        new, kept = int(self._counters.get()[0]), np.zeros((0, 2), np.int64)
        if new:
            self._supports.data.memset_async(0, 4 * new)
            across = blocks(new, self._per_block)
            grid = (across, min(self._tiles, blocks(_ENOUGH_BLOCKS, across)))
            counted = (self._fresh, self._supports)
            self._support(grid, (_THREADS,), (*self._rows, *counted, *ints(new, len(self._rows[0]))))
            self._keep(
                (blocks(new, _THREADS),),
                (_THREADS,),
                (*counted, self._kept, self._counters, *ints(new, min_rows)),
            )
            kept = self._kept[: int(self._counters.get()[1])].get().view(np.int64)
        return new, kept[:, 0], kept[:, 1].astype(np.int32)
