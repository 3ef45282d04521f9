"""Lets a CPU twin sum only the new samples of each window.

A window is a head of two samples or more, and then whole hops. Each hop's sums are a part, which is kept
until it leaves the window. The parts are added afresh for each window, oldest first, so no error builds up,
and the result has the same bits whether a part was kept or summed again.
"""

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cpu import inlined


def count_parts(window: int, hop: int) -> int:
    """How many whole hops follow the head."""
    return max(window - 2, 0) // hop


@inlined
def first_missing(summed_until: Array, end: int, hop: int, count: int) -> int:
    """The number of the first part that must be summed for the window that ends before sample `end`.

    Part n has the `hop` samples before `n * hop`, and lies in row `n % count`. `summed_until` is from
    `Workspace.bookmark`, and is moved on.
    """
    goes_on = end > hop and summed_until[0] == end - hop
    summed_until[0] = end
    return end // hop + 1 - (min(count, 1) if goes_on else count)
