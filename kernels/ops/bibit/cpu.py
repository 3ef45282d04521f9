import contextlib
import math

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.cpu_parallel import compare_and_swap, count_ones, spread
from nervelane.kernels.ops.bibit import EMPTY, MIXER, Words

_MIXER, _HALF = np.uint64(MIXER), np.uint64(32)
_LOW = 0xFFFFFFFF
_TILE = 1024
_BATCH = 256


@compiled("i8(u8[:, ::1], i4[::1], i8[::1], i8, i8, i8)")
def _wide_pairs(rows: Array, weights: Array, pairs: Array, later: int, earlier: int, min_columns: int) -> int:
    """Looks at as many pairs as `pairs` is long, and returns how many of them it put there."""
    count = 0
    for _ in range(len(pairs)):
        columns = 0
        for word in range(rows.shape[1]):
            columns += count_ones(rows[later, word] & rows[earlier, word])
        pairs[count] = later << 32 | earlier
        count += (columns >= min_columns) & ((earlier < later) | (weights[later] > 1))
        later, earlier = (later + 1, 0) if earlier == later else (later, earlier + 1)
    return count


@compiled("i8(u8[:, ::1], i8[::1], i8[::1], u8)")
def _enter(rows: Array, table: Array, pairs: Array, shift: int) -> int:
    """Moves the pairs whose patterns were new to the front, and returns their count."""
    new = 0
    for pair in pairs:
        later, earlier, mixed = pair >> 32, pair & _LOW, np.uint64(0)
        for word in range(rows.shape[1]):
            mixed = (mixed ^ rows[later, word] & rows[earlier, word]) * _MIXER
            mixed = (mixed ^ mixed >> _HALF) * _MIXER
        slot, same = int(np.int64(mixed >> shift)), False
        while not same:
            held = table[slot]
            if held == EMPTY:
                held = compare_and_swap(table, slot, EMPTY, pair)
            if held == EMPTY:
                pairs[new] = pair
                new += 1
                break
            same = True
            for word in range(rows.shape[1]):
                same &= (
                    rows[held >> 32, word] & rows[held & _LOW, word]
                    == rows[later, word] & rows[earlier, word]
                )
            slot = (slot + 1) & (len(table) - 1)
    return new


@compiled("void(u8[:, ::1], i8[::1], i8[::1], i4[::1])", allocates=True)
def _support(lacks: Array, weights: Array, fresh: Array, supports: Array) -> None:
    """`lacks` is (words, rows) and inverted, for the vector unit. A tile of it stays in the first cache."""
    words, count = lacks.shape
    missing = np.zeros(_TILE, np.uint64)
    for batch in range(0, len(fresh), _BATCH):
        for first in range(0, count, _TILE):
            own_weights = weights[first : first + _TILE]
            for index in range(batch, min(batch + _BATCH, len(fresh))):
                later, earlier, total = fresh[index] >> 32, fresh[index] & _LOW, 0
                for word in range(words):
                    bits = ~(lacks[word, later] | lacks[word, earlier])
                    tile = lacks[word, first : first + _TILE]
                    if words == 1:
                        for row in range(len(tile)):
                            total += own_weights[row] * (bits & tile[row] == 0)
                    elif word == 0:
                        for row in range(len(tile)):
                            missing[row] = bits & tile[row]
                    elif word < words - 1:
                        for row in range(len(tile)):
                            missing[row] |= bits & tile[row]
                    else:
                        for row in range(len(tile)):
                            total += own_weights[row] * (missing[row] | bits & tile[row] == 0)
                supports[index] += total


def searcher(
    device: int, rows: Words, weights: NDArray[np.int32], slots: int, chunk: int
) -> contextlib.AbstractContextManager["_Searcher"]:
    return contextlib.nullcontext(_Searcher(rows, weights, slots, chunk))


class _Searcher:
    def __init__(self, rows: Words, weights: NDArray[np.int32], slots: int, chunk: int) -> None:
        self._rows, self._weights = rows, weights
        self._lacks, self._wide_weights = np.ascontiguousarray(~rows.T), weights.astype(np.int64)
        self._table, self._fresh = np.full(slots, EMPTY, np.int64), np.empty(chunk, np.int64)
        self._shift = 65 - slots.bit_length()

    def restart(self, known: NDArray[np.int64]) -> None:
        spread(lambda start, stop: self._table[start:stop].fill(EMPTY), len(self._table), 1)
        spread(
            lambda start, stop: _enter(self._rows, self._table, known[start:stop], self._shift), len(known)
        )

    def search(
        self, first: int, pairs: int, min_columns: int, min_rows: int
    ) -> tuple[int, NDArray[np.int64], NDArray[np.int32]]:
        def enter(start: int, stop: int) -> NDArray[np.int64]:
            later = (math.isqrt(8 * (first + start) + 1) - 1) // 2
            earlier, own = first + start - later * (later + 1) // 2, self._fresh[start:stop]
            own = own[: _wide_pairs(self._rows, self._weights, own, later, earlier, min_columns)]
            return own[: _enter(self._rows, self._table, own, self._shift)]

        fresh = np.concatenate(spread(enter, pairs))
        supports = np.zeros(len(fresh), np.int32)
        spread(
            lambda start, stop: _support(
                self._lacks, self._wide_weights, fresh[start:stop], supports[start:stop]
            ),
            len(fresh),
        )
        kept = supports >= min_rows
        return len(fresh), fresh[kept], supports[kept]
