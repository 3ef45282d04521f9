"""Inference for an ensemble of decision trees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backend import Array, Backend, Step, twin


class Trees(NamedTuple):
    """Trees as flat arrays. A link of 0 or more is a split; a negative link is the leaf `~link`.

    A row goes left when `row[feature] <= threshold`, in float32.
    """

    roots: NDArray[np.int32]
    """(trees,) links."""
    feature: NDArray[np.int32]
    """(splits,)"""
    threshold: NDArray[np.float32]
    """(splits,)"""
    children: NDArray[np.int32]
    """(splits, 2) links, left and right."""
    leaves: NDArray[np.float32]
    """(leaves, classes). Trees share equal leaves."""


def round_down(thresholds: NDArray[np.float64]) -> NDArray[np.float32]:
    """The float32 thresholds that split float32 values exactly as `thresholds` do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def find_fault(trees: Trees, width: int) -> str | None:
    """Why a kernel could read out of bounds or never finish on `trees`, or None if it couldn't."""
    splits = len(trees.feature)
    links = np.concatenate([trees.roots, trees.children.ravel()])
    if len(trees.roots) == 0:
        return "there are no trees"
    if np.any((trees.feature < 0) | (trees.feature >= width)):
        return f"a split uses a feature outside 0 to {width - 1}"
    if np.any((links >= splits) | (links < -len(trees.leaves))):
        return "a link points outside the trees"
    # A cycle that a root leads into would have a split with two parents.
    if np.any(np.bincount(links[links >= 0], minlength=splits) != 1):
        return "a split is part of a cycle, or has no parent or several"
    return None


def bind(backend: Backend, trees: Trees, features: Array, scores: Array) -> Step:
    """Write the mean of the leaves that each row of `features` reaches to `scores`, (windows, classes)."""
    # One 16-byte load fetches a whole split.
    splits = np.column_stack([trees.feature, trees.threshold.view(np.int32), trees.children])
    tables = (backend.upload(table) for table in (trees.roots, splits, trees.leaves))
    step: Step = twin(backend, __name__).bind(*tables, features, scores)
    return step
