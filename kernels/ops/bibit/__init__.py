"""BiBit biclustering (Rodriguez-Baena, Perez-Pulido and Aguilar-Ruiz, 2011).

The AND of two rows is a pattern. One with enough columns, which enough rows contain, is a bicluster.

Equal rows are merged first. Pair `i * (i + 1) / 2 + j` is of the distinct rows j <= i, and a row pairs with
itself if it occurred twice. The pairs go to the workers in chunks. A worker's hash table drops the patterns
that it has seen, and is emptied before it is half full. What passes is sorted and merged at the end, so
neither the chunks nor the workers can change the result.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend, twin
from nervelane.kernels.errors import DataError

EMPTY = -1
"""A free slot of the table. Any other holds the first pair of a pattern, as `i << 32 | j`."""
MIXER = 0x9E3779B97F4A7C15

_SLOTS_PER_PAIR = 4
_BYTES_PER_SLOT = 16
"""Its own 8, and its share of a chunk's new pairs, supports and selection."""

Words = NDArray[np.uint64]


class Biclusters(NamedTuple):
    """In a fixed order."""

    columns: NDArray[np.bool_]
    """(biclusters, columns)"""
    rows: NDArray[np.int64]
    """How many rows have all of those columns."""


def biclusters(
    backend: Backend,
    matrix: NDArray[np.bool_],
    *,
    min_rows: int,
    min_columns: int,
    most: int,
    memory_bytes: int = 512 << 20,
    workers: int | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Biclusters:
    """All biclusters of `matrix`, (rows, columns). Raises `DataError` if there are more than `most`.

    There is a worker for each GPU by default. Each takes at most `memory_bytes`, beside the packed rows.
    """
    implementation = twin(backend, __name__)
    packed = _packed(matrix[matrix.sum(axis=1) >= min_columns])
    chosen, weights = _distinct(packed)
    rows, pairs = packed[chosen], len(chosen) * (len(chosen) + 1) // 2
    needed = 1 << (_SLOTS_PER_PAIR * pairs).bit_length()
    slots = max(min(1 << max(memory_bytes // _BYTES_PER_SLOT, 1).bit_length() - 1, needed, 1 << 30), 8)
    chunk = slots // _SLOTS_PER_PAIR
    firsts = range(0, pairs, chunk)
    found, stop = _Found(rows.shape[1], most), threading.Event()
    count = max(min(workers or backend.devices(), len(firsts)), 1)

    def work(worker: int) -> None:
        try:
            with implementation.searcher(worker % backend.devices(), rows, weights, slots, chunk) as searcher:
                held, known = 0, np.zeros(0, np.int64)
                for first in firsts[worker::count]:
                    if stop.is_set():
                        break
                    if held + chunk > slots // 2:
                        # The biclusters stay, since they are the patterns that come up again and again.
                        searcher.restart(known)
                        held = len(known)
                    new, kept, supports = searcher.search(
                        first, min(chunk, pairs - first), min_columns, min_rows
                    )
                    held, known = held + new, np.concatenate([known, kept])[: chunk // 2]
                    found.add(rows[kept >> 32] & rows[kept & 0xFFFFFFFF], supports)
                    if worker == 0:
                        progress(first / pairs)
        except BaseException:
            stop.set()
            raise

    if pairs:
        with ThreadPoolExecutor(count) as threads:
            others = [threads.submit(work, worker) for worker in range(1, count)]
            work(0)
            for other in others:
                other.result()
    patterns, supports = found.merged()
    columns = np.unpackbits(patterns.view(np.uint8), axis=1, count=matrix.shape[1], bitorder="little")
    return Biclusters(columns.view(np.bool_), supports.astype(np.int64))


class _Found:
    def __init__(self, words: int, most: int) -> None:
        self._patterns, self._supports = [np.zeros((0, words), np.uint64)], [np.zeros(0, np.int32)]
        self._most, self._unmerged, self._lock = most, 0, threading.Lock()

    def add(self, patterns: Words, supports: NDArray[np.int32]) -> None:
        with self._lock:
            self._patterns.append(patterns)
            self._supports.append(supports)
            self._unmerged += len(supports)
            if self._unmerged > self._most:
                self.merged()

    def merged(self) -> tuple[Words, NDArray[np.int32]]:
        patterns, supports = np.concatenate(self._patterns), np.concatenate(self._supports)
        chosen, _ = _distinct(patterns)
        if len(chosen) > self._most:
            raise DataError(f"There are more than {self._most:,} biclusters.")
        self._patterns, self._supports, self._unmerged = [patterns[chosen]], [supports[chosen]], 0
        return self._patterns[0], self._supports[0]


def _packed(matrix: NDArray[np.bool_]) -> Words:
    """(rows, words), with zeros in the padding."""
    packed = np.zeros((len(matrix), -(-matrix.shape[1] // 64) * 8), np.uint8)
    packed[:, : -(-matrix.shape[1] // 8)] = np.packbits(matrix, axis=1, bitorder="little")
    return packed.view(np.uint64)


def _distinct(rows: Words) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """One index for each distinct row, in the rows' sorted order, and how often each occurs."""
    order = rows[:, 0].argsort() if rows.shape[1] == 1 else np.lexsort(rows.T)
    ordered, is_first = rows[order], np.ones(len(rows), np.bool_)
    is_first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    firsts = np.flatnonzero(is_first)
    return order[firsts], np.diff(firsts, append=len(rows)).astype(np.int32)
