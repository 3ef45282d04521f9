"""Grids of electrodes: which channels form one, how they lie, and which have no contact."""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

_LEAST_NAMED = 32
_MOST_PER_COLUMN = 32
_LEAST_LIKENESS = 0.5


def sizes_of(channels: Sequence[str]) -> tuple[int, ...]:
    """Channels in a row whose names differ only in a last number are a grid, if each has 32 or more."""
    stems = (re.sub(r"\d+\W*$", "", name) for name in channels)
    sizes = tuple(len(list(run)) for _, run in itertools.groupby(stems))
    return sizes if min(sizes) >= _LEAST_NAMED else (len(channels),)


def likeness_of(signal: NDArray[np.float32]) -> NDArray[np.float64]:
    """(channels, channels): their correlations, with 0 for a flat one and on the diagonal."""
    products = (signal.T @ signal).astype(np.float64)
    sizes = np.sqrt(np.maximum(np.diag(products), 1e-30))
    return np.asarray((products - np.diag(np.diag(products))) / np.outer(sizes, sizes))


def without_contact(likeness: NDArray[np.float64]) -> NDArray[np.bool_]:
    """An electrode on the skin hears much of what a neighbour does. A loose one has only its own noise."""
    nearest = np.abs(likeness).max(axis=1)
    return np.asarray(nearest <= _LEAST_LIKENESS * np.median(nearest))


def places_of(likeness: NDArray[np.float64]) -> NDArray[np.int32]:
    """(channels, 2): a row and a column for each, in the usual numbering that makes neighbours most alike."""
    others = ~np.eye(len(likeness), dtype=bool)
    typical = np.mean(likeness, where=others) if len(likeness) > 1 else 0

    def merit(places: NDArray[np.int32]) -> float:
        beside = np.abs(places[:, None] - places).sum(axis=2) == 1
        return float((likeness[beside] - typical).sum())

    return max(_numberings(len(likeness)), key=merit)


def _numberings(count: int) -> Iterator[NDArray[np.int32]]:
    """Down each column, or down and up in turn. The first or the last corner may be missing."""
    for rows in (*range(2, min(count, _MOST_PER_COLUMN + 1)), count):
        if (missing := -count % rows) <= 1:
            for first, winds in itertools.product(range(missing + 1), (False, True)):
                columns, downs = np.divmod(np.arange(count) + first, rows)
                yield np.c_[np.where(winds & (columns % 2 == 1), rows - 1 - downs, downs), columns].astype(
                    np.int32
                )
