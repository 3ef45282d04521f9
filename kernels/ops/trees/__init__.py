"""Inference for an ensemble of decision trees: forests, boosting and cascades, grown here or imported."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, Step, twin

_BATCH_VALUES = 1 << 24


class Transform(IntEnum):
    """What turns an ensemble's sums into its scores. Model files hold these numbers."""

    IDENTITY = 0
    SOFTMAX = 1
    """For one margin and two classes, give the margin to output 1: softmax(0, m) is (1 - s(m), s(m))."""
    SIGMOID = 2
    """Of each output by itself, as in one-against-all models."""


class Trees(NamedTuple):
    """Trees as flat arrays. A link of 0 or more is a split; a negative link is the leaf `~link`.

    A row goes left when `row[feature] <= threshold`, in float32. Its scores are the `transform` of `bias`
    plus the mean, or the sum, of the leaves that it reaches. The defaults make a plain forest.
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
    """(leaves, outputs), or (leaves, 1) with `adds_to`. Trees may share equal leaves."""
    missing_left: NDArray[np.bool_] | None = None
    """(splits,) whether NaN goes left. By default it goes right."""
    adds_to: NDArray[np.int32] | None = None
    """(trees,) the one output to which each tree adds its leaf. With it, `bias` must be given."""
    bias: NDArray[np.float64] | None = None
    """(outputs,)"""
    mean: bool = True
    """Divide the sums by the number of all trees, before the bias is added."""
    transform: Transform = Transform.IDENTITY

    @property
    def outputs(self) -> int:
        """The length of a row of scores."""
        return self.leaves.shape[1] if self.bias is None else len(self.bias)


def round_down(thresholds: NDArray[np.float64]) -> NDArray[np.float32]:
    """The float32 thresholds that split float32 values exactly as `thresholds` do."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


class Nodes(NamedTuple):
    """One tree as scikit-learn and Treelite keep it: an entry for each node, with the root first."""

    left: NDArray[Any]
    """The child's number, or -1 at a leaf."""
    right: NDArray[Any]
    feature: NDArray[Any]
    threshold: NDArray[Any]
    """A value goes left when it is at most this."""
    missing_left: NDArray[Any]
    values: NDArray[Any]
    """(nodes, columns). Only the rows of leaves are read."""


def from_nodes(grown: Sequence[Nodes]) -> Trees:
    """A plain forest of these trees. `_replace` makes any other kind of it."""
    counts = [len(tree.left) for tree in grown]
    starts = np.cumsum([0, *counts[:-1]])
    nodes = Nodes(*map(np.concatenate, zip(*grown, strict=True)))
    is_split = nodes.left >= 0
    children = np.column_stack([nodes.left, nodes.right]) + np.repeat(starts, counts)[:, None]
    leaves, leaf_of = np.unique(nodes.values[~is_split].astype(np.float32), axis=0, return_inverse=True)
    links = (np.cumsum(is_split) - 1).astype(np.int32)
    links[~is_split] = ~leaf_of.ravel()
    return Trees(
        roots=links[starts],
        feature=nodes.feature[is_split].astype(np.int32),
        threshold=round_down(nodes.threshold[is_split].astype(np.float64)),
        children=links[children[is_split]],
        leaves=leaves,
        missing_left=nodes.missing_left[is_split].astype(np.bool_),
    )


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
    if trees.leaves.shape[1] != (trees.outputs if trees.adds_to is None else 1):
        return "the leaves don't fit the outputs"
    if trees.adds_to is not None and (
        len(trees.adds_to) != len(trees.roots)
        or np.any((trees.adds_to < 0) | (trees.adds_to >= trees.outputs))
    ):
        return "a tree adds to an output that doesn't exist"
    return None


def bind(backend: Backend, trees: Trees, features: Array, scores: Array) -> Step:
    """Write the scores of each row of `features` to `scores`, (windows, outputs)."""
    # One 16-byte load fetches a whole split.
    tagged = trees.feature << 1 | (0 if trees.missing_left is None else trees.missing_left)
    splits = np.column_stack([tagged.astype(np.int32), trees.threshold.view(np.int32), trees.children])
    roots, starts = trees.roots, np.zeros(1, np.int32)
    if len(features) == 1:
        from nervelane.kernels.ops.trees.layout import laid_out

        roots, splits = laid_out(roots, splits)
    if trees.adds_to is not None:
        # The trees of one output lie together, from starts[output] up to starts[output + 1].
        order = np.argsort(trees.adds_to, kind="stable")
        roots = roots[order]
        starts = np.searchsorted(trees.adds_to[order], np.arange(trees.outputs + 1)).astype(np.int32)
    divisor = float(len(roots)) if trees.mean else 1.0
    first_sums = np.zeros(trees.outputs) if trees.bias is None else divisor * trees.bias.astype(np.float64)
    tables = tuple(backend.upload(table) for table in (roots, splits, trees.leaves, starts, first_sums))
    return twin(backend, __name__).bind(tables, divisor, int(trees.transform), features, scores)


def predict(backend: Backend, trees: Trees, rows: Array) -> NDArray[np.float32]:
    """(rows, outputs) for any number of rows on the host or the device, which are narrowed to float32."""
    result = np.empty((len(rows), trees.outputs), np.float32)
    batch = max(min(len(rows), _BATCH_VALUES // (rows.shape[1] + trees.outputs)), 1)
    with backend.batch(), np.errstate(over="ignore"):
        features = backend.zeros((batch, rows.shape[1]), np.float32)
        scores = backend.zeros((batch, trees.outputs), np.float32)
        step = bind(backend, trees, features, scores)
        for start in range(0, len(rows), batch):
            count = min(batch, len(rows) - start)
            features[:count] = backend.adopt(rows[start : start + count].astype(np.float32, copy=False))
            step(count)
            result[start : start + count] = backend.download(scores[:count])
    return result
