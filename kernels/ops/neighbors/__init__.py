"""Nearest neighbours by exact Euclidean distance: as a classifier, and for SMOTE (Chawla et al., 2002)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, Step, checked_rows, on_device, twin
from nervelane.kernels.errors import DataError


class Memory(NamedTuple):
    """What a classifier keeps of its training."""

    rows: NDArray[np.float32]
    """(rows, width), already multiplied by `scales`."""
    labels: NDArray[np.int32]
    scales: NDArray[np.float32]
    """(width,)"""
    says: NDArray[np.float64]
    """(classes,) the weight of a neighbour of each class."""


def bind(backend: Backend, memory: Memory, neighbors: int, features: Array, scores: Array) -> Step:
    """Write each class's share of the nearest rows' says to `scores`. Of equal distances, the first wins."""
    tables = (backend.upload(np.asarray(table)) for table in memory)
    return twin(backend, __name__).bind(*tables, neighbors, features, scores)


def nearest(
    backend: Backend, rows: Array, queries: Array, neighbors: int
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The distances and the numbers of the nearest rows, both (queries, neighbors), the nearest first.

    `rows` and `queries` come from `checked_rows`.
    """
    return twin(backend, __name__).nearest(rows, queries, neighbors)


def smote(
    backend: Backend, features: Array, labels: NDArray[np.int64], neighbors: int = 5, seed: int = 0
) -> tuple[Array, NDArray[np.int64]]:
    """The rows, then new ones until every class is as large as the largest. They stay where `features` are.

    A new row lies between a row and one of its nearest in the same class. The draws are imbalanced-learn's.
    """
    counts = np.bincount(labels)
    missing = np.where(counts > 0, counts.max() - counts, 0)
    if np.any((counts == 1) & (missing > 0)):
        raise DataError("SMOTE needs at least two rows of every class. Add rows, or leave the class out.")
    with backend.batch():
        rows = checked_rows(backend, features)
        whole = backend.zeros((len(rows) + int(missing.sum()), rows.shape[1]), np.float32)
        whole[: len(rows)], filled = rows, len(rows)
        for label in np.flatnonzero(missing):
            members, count = rows[backend.upload(np.flatnonzero(labels == label))], int(missing[label])
            near = nearest(backend, members, members, min(neighbors + 1, len(members)))[1][:, 1:]
            random = np.random.RandomState(seed)
            pairs, steps = random.randint(near.size, size=count), random.uniform(size=(count, 1))
            start, end = (
                members[backend.upload(row)] for row in (pairs // near.shape[1], near.ravel()[pairs])
            )
            whole[filled : filled + count] = start + backend.upload(steps.astype(np.float32)) * (end - start)
            filled += count
        result: Any = whole if on_device(features) else backend.download(whole)
    return result, np.concatenate([labels, np.repeat(np.arange(len(counts)), missing)])
