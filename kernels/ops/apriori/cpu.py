import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.cpu_parallel import count_ones, spread


@compiled("b1(i4[:, ::1], i4[::1], i8, i8)")
def _is_frequent(sets: Array, left: Array, last: int, dropped: int) -> bool:
    low, high = 0, len(sets)
    while low < high:
        middle, difference = (low + high) // 2, 0
        for index in range(len(left)):
            difference = sets[middle, index] - (
                last if index == len(left) - 1 else left[index + (index >= dropped)]
            )
            if difference:
                break
        if not difference:
            return True
        low, high = (middle + 1, high) if difference < 0 else (low, middle)
    return False


@compiled("void(u8[:, ::1], i4[:, ::1], i8[::1], i8, i8, i4[::1])", allocates=True)
def _count(bits: Array, sets: Array, offsets: Array, owner: int, first: int, supports: Array) -> None:
    size, words = sets.shape[1], bits.shape[1]
    shared, shared_owner = np.empty(words, np.uint64), -1
    for slot in range(len(supports)):
        while offsets[owner + 1] <= first + slot:
            owner += 1
        partner = first + slot - offsets[owner]
        last = sets[owner + 1 + partner, size - 1] if size else partner
        for dropped in range(size - 1):
            if not _is_frequent(sets, sets[owner], last, dropped):
                break
        else:
            if shared_owner != owner:
                shared[:], shared_owner = ~np.uint64(0), owner
                for item in sets[owner]:
                    for word in range(words):
                        shared[word] &= bits[item, word]
            support = 0
            for word in range(words):
                support += count_ones(shared[word] & bits[last, word])
            supports[slot] = support


class Counter:
    def __init__(self, rows: NDArray[np.bool_]) -> None:
        packed = np.zeros((rows.shape[1], -(-len(rows) // 64) * 8), np.uint8)
        packed[:, : -(-len(rows) // 8)] = np.packbits(np.ascontiguousarray(rows.T), axis=1)
        self._bits = packed.view(np.uint64)

    def count(
        self, sets: NDArray[np.int32], offsets: NDArray[np.int64], first: int, candidates: int
    ) -> NDArray[np.int32]:
        supports = np.zeros(candidates, np.int32)

        def work(start: int, stop: int) -> None:
            owner = np.searchsorted(offsets, first + start, side="right") - 1
            _count(self._bits, sets, offsets, owner, first + start, supports[start:stop])

        spread(work, candidates)
        return supports
