"""The order of the splits in memory, for a hop that has few trees to walk and finds none in the cache."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends.cpu import compiled


def laid_out(
    roots: NDArray[np.int32], splits: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The same trees, depth first, with the child that has more splits below it right after its parent.

    However deep a tree is, a path then jumps in memory only where it enters a part of at most half the size.
    `splits` is (splits, 4), with the links in the last two columns. No split may have two parents.
    """
    moved_roots, moved = np.array(roots, np.int32), np.zeros_like(splits)
    _lay_out(moved_roots, splits, moved)
    return moved_roots, moved


@compiled("void(i4[::1], i4[:, ::1], i4[:, ::1])", allocates=True)
def _lay_out(roots: Any, splits: Any, moved: Any) -> None:
    parents_first = np.empty(len(splits), np.int32)
    count = visited = 0
    for root in roots:
        if root >= 0:
            parents_first[count] = root
            count += 1
        while visited < count:
            for side in (2, 3):
                child = splits[parents_first[visited], side]
                if child >= 0:
                    parents_first[count] = child
                    count += 1
            visited += 1

    # The last entry, which -1 picks, stands for any leaf.
    sizes, places = np.zeros(len(splits) + 1, np.int32), np.empty(len(splits) + 1, np.int32)
    for index in range(count - 1, -1, -1):
        split = parents_first[index]
        sizes[split] = 1 + sizes[max(splits[split, 2], -1)] + sizes[max(splits[split, 3], -1)]
    free = 0
    for tree, root in enumerate(roots):
        if root >= 0:
            places[root] = roots[tree] = free
            free += sizes[root]
    for split in parents_first[:count]:
        place, left, right = places[split], max(splits[split, 2], -1), max(splits[split, 3], -1)
        larger, smaller = (left, right) if sizes[left] >= sizes[right] else (right, left)
        places[larger], places[smaller] = place + 1, place + 1 + sizes[larger]
        moved[place, 0], moved[place, 1] = splits[split, 0], splits[split, 1]
        moved[place, 2] = places[left] if left >= 0 else splits[split, 2]
        moved[place, 3] = places[right] if right >= 0 else splits[split, 3]
