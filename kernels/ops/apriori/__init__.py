"""Apriori: the sets of items that many rows hold together (Agrawal and Srikant, 1994).

Each item is a bit set over the rows, and a set's support is the count of ones in their AND. A level's sets
are sorted, so those that share all items but the last are neighbours. Each joins its later neighbours, and a
candidate is counted only if all its subsets are frequent.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend, twin
from nervelane.kernels.errors import DataError

_CANDIDATES_AT_ONCE = 1 << 22


class Level(NamedTuple):
    """The frequent sets of one size, in lexicographic order."""

    sets: NDArray[np.int32]
    """(sets, size), with rising items."""
    supports: NDArray[np.int32]
    """How many rows hold each."""


def frequent_sets(
    backend: Backend, rows: NDArray[np.bool_], min_rows: int, *, max_items: int, most_sets: int
) -> list[Level]:
    """The sets of 1 to `max_items` columns of `rows`, (rows, items), that at least `min_rows` rows hold.

    Raises `DataError` if there are more than `most_sets`.
    """
    assert min_rows >= 1
    counter = twin(backend, __name__).Counter(rows)
    levels: list[Level] = []
    # The first level joins the empty set with each item.
    sets, total = np.zeros((1, 0), np.int32), 0
    while len(sets) and len(levels) < max_items:
        offsets = _first_candidates(sets) if levels else np.array([0, rows.shape[1]])
        new_sets, new_supports = [np.zeros((0, len(levels) + 1), np.int32)], [np.zeros(0, np.int32)]
        for first in range(0, int(offsets[-1]), _CANDIDATES_AT_ONCE):
            supports = counter.count(sets, offsets, first, min(int(offsets[-1]) - first, _CANDIDATES_AT_ONCE))
            kept = np.flatnonzero(supports >= min_rows)
            if (total := total + len(kept)) > most_sets:
                raise DataError(f"There are more than {most_sets:,} frequent sets.")
            left = np.searchsorted(offsets, first + kept, side="right") - 1
            partner = first + kept - offsets[left]
            last = sets[left + 1 + partner, -1] if levels else partner.astype(np.int32)
            new_sets.append(np.column_stack([sets.take(left, axis=0), last]))
            new_supports.append(supports[kept])
        if len(sets := np.concatenate(new_sets)):
            levels.append(Level(sets, np.concatenate(new_supports)))
    return levels


def _first_candidates(sets: NDArray[np.int32]) -> NDArray[np.int64]:
    """(sets + 1,): candidate `offsets[i] + j` joins set i with set i + 1 + j."""
    is_last = np.zeros(len(sets), np.bool_)
    is_last[-1] = True
    for column in sets.T[:-1]:
        is_last[:-1] |= column[1:] != column[:-1]
    lasts = np.flatnonzero(is_last)
    partners = np.repeat(lasts, np.diff(lasts, prepend=-1)) - np.arange(len(sets))
    return np.concatenate([[0], np.cumsum(partners)])
