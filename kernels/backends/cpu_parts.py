"""Lets a CPU twin sum only the new samples of each window.

A window is a head of two samples or more, and then whole hops. Each hop's sums are a part, which is kept
until it leaves the window. The parts are added afresh for each window, oldest first, so no error builds up,
and the result has the same bits whether a part was kept or summed again.
"""

from collections.abc import Callable

import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import inlined
from nervelane.kernels.backends.cpu_parallel import spread
from nervelane.kernels.backends.workspace import Workspace

_LEAST_SHARED_VALUES = 1 << 18


def count_parts(window: int, hop: int) -> int:
    """How many whole hops follow the head."""
    return max(window - 2, 0) // hop


def on_cores(space: Workspace, channels: int, bind: Callable[[int, Array, Array], Step]) -> Step:
    """A step that shares the hops of a long launch among the cores.

    `bind(first, summed_until, cursor)` gives a step with parts of its own, which writes from row `first` on.
    """
    summed_until = space.bookmark()
    step = bind(0, summed_until, space.cursor)

    def share(first: int, stop: int) -> None:
        bind(first, np.zeros(1, np.int64), space.cursor + first * space.hop)(stop - first)

    def long_step(hops: int) -> None:
        samples = hops * space.hop
        if samples < 2 * space.window or samples * channels < _LEAST_SHARED_VALUES:
            step(hops)
        else:
            summed_until[0] = 0
            spread(share, hops, 1)

    return step if space.max_hops == 1 else long_step


@inlined
def first_missing(summed_until: Array, end: int, hop: int, count: int) -> int:
    """The number of the first part that must be summed for the window that ends before sample `end`.

    Part n has the `hop` samples before `n * hop`, and lies in row `n % count`. `summed_until` is from
    `Workspace.bookmark`, and is moved on.
    """
    goes_on = end > hop and summed_until[0] == end - hop
    summed_until[0] = end
    return end // hop + 1 - (min(count, 1) if goes_on else count)


@inlined
def extent(part: int, end: int, hop: int, window: int, count: int) -> tuple[int, int, int]:
    """A part's row, its first sample and its end. The part after the newest is the head, in row `count`.

    One loop can then sum them all, and its body is compiled once.
    """
    if part * hop > end:
        return count, end - window, end - count * hop
    return part % count, (part - 1) * hop, part * hop
