import cupy
import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel, processors

_WARPS, _TILE_QUERIES, _TILE_ROWS = 8, 64, 128
_BLOCKS_PER_PROCESSOR = 16  # Enough that the last, half-empty wave is a small part of the work.
_MOST_KEYS = 1 << 24

_scan, _merge, _vote = (load_kernel(__file__, name) for name in ("scan", "merge", "vote"))


def bind(
    rows: Array, labels: Array, scales: Array, says: Array, neighbors: int, features: Array, scores: Array
) -> Step:
    found, search = _bind_search(rows, scales, features, neighbors)

    def step(hops: int) -> None:
        search(hops)
        _vote((hops,), (WARP,), (found, labels, says, scores, *ints(neighbors, len(says))))

    return step


def nearest(rows: Array, queries: Array, neighbors: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    scales, batch, parts = cupy.ones(rows.shape[1], np.float32), max(_MOST_KEYS // neighbors, 1), []
    for start in range(0, len(queries), batch):
        found, search = _bind_search(rows, scales, queries[start : start + batch], neighbors)
        search(len(found))
        parts.append(found.get())
    keys = np.concatenate(parts)
    return np.sqrt((keys >> 32).astype(np.uint32).view(np.float32)), (keys & 0xFFFFFFFF).astype(np.int64)


def _bind_search(rows: Array, scales: Array, queries: Array, wanted: int) -> tuple[Array, Step]:
    """The neighbours' keys, (queries, wanted), and a step that finds them for the first queries."""
    enough = blocks(_BLOCKS_PER_PROCESSOR * processors(), blocks(len(queries), _TILE_QUERIES))
    slices = min(blocks(len(rows), _TILE_ROWS), enough)
    found = cupy.empty((len(queries), wanted), np.uint64)
    lists = cupy.empty((len(queries), slices, min(wanted, WARP)), np.uint64)

    def search(count: int) -> None:
        for known in range(0, wanted, WARP):
            sizes = ints(wanted, known, min(wanted - known, WARP))
            arguments = (queries, scales, rows, found, lists, *ints(count, *rows.shape), *sizes)
            _scan((blocks(count, _TILE_QUERIES), slices), (WARP, _WARPS), arguments)
            _merge((count,), (WARP,), (lists, found, *ints(slices), *sizes))

    return found, search
