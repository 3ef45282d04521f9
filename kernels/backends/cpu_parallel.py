"""Threads and machine instructions for the CPU twins of long searches.

The kernels release the GIL and run on plain threads. Numba's own pool can't be entered by two callers at once
on every platform.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

import numba
from numba.core import cgutils
from numba.extending import intrinsic

THREADS: int = numba.config.NUMBA_NUM_THREADS

_Result = TypeVar("_Result")
_threads = ThreadPoolExecutor(THREADS, "twin")


def spread(work: Callable[[int, int], _Result], items: int, shares_per_thread: int = 4) -> list[_Result]:
    """The results of `work(start, stop)` on consecutive ranges that cover `items`."""
    shares = min(items, THREADS * shares_per_thread)
    if THREADS == 1 or shares <= 1:
        return [work(0, items)]
    edges = [items * share // shares for share in range(shares + 1)]
    return list(_threads.map(lambda span: work(*span), pairwise(edges)))


def _count_ones(typing: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])


def _compare_and_swap(typing: Any, array: Any, index: Any, expected: Any, new: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = context.make_array(array)(context, builder, values[0])
        place = cgutils.get_item_pointer(context, builder, array, view, [values[1]])
        return builder.extract_value(builder.cmpxchg(place, values[2], values[3], "monotonic"), 0)

    return numba.int64(array, numba.intp, numba.int64, numba.int64), generate


count_ones: Any = intrinsic(_count_ones)
"""Inside a kernel: the set bits of a uint64."""
compare_and_swap: Any = intrinsic(_compare_and_swap)
"""Inside a kernel: CUDA's atomicCAS on `array[index]`, for int64. It returns the old value."""
