from typing import Any

import cupy
import numpy as np

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.ops.growth import Grown, Growth, Targets, as_weights, joined
from nervelane.kernels.ops.growth.cuda_search import ExactSearch, HistogramSearch, threads_for
from nervelane.kernels.ops.trees import Trees

# These follow the structures in growth.cuh.
_PROBLEM = np.dtype(
    [(name, np.uint64) for name in ("columns", "weights", "labels", "values", "values_per_tree")]
    + [(name, np.float64) for name in ("penalty", "min_leaf_weight", "min_gain")]
    + [
        (name, np.int32)
        for name in ("rows", "features", "outputs", "candidates", "min_leaf_rows", "random_cuts")
    ]
)
_NODE_WORDS, _CUT_WORDS = 8, 4

# A batch's trees share their launches. Their order in the tables depends on its size, so free memory doesn't.
_BATCH_BYTES = 2 << 30
_MOST_BATCH_TREES = 4096

_transpose, _bootstrap, _plant = (
    load_kernel(__file__, f"prepare.{name}") for name in ("transpose", "bootstrap", "plant")
)
_summarise, _choose, _number, _divide = (
    load_kernel(__file__, f"levels.{name}") for name in ("summarise", "choose", "number", "divide")
)


def grower(rows: Array, growth: Growth) -> "_Grower":
    return _Grower(rows, growth)


def forest(
    rows: Array, targets: Targets, weights: Array, growth: Growth, trees: int, bootstrap: bool, seed: int
) -> Grown:
    count, prepared = len(rows), _Grower(rows, growth)
    widest_level = min(count // growth.min_leaf_rows, 1 << min(growth.max_depth or 31, 31))
    node_bytes = 8 * _NODE_WORDS + 16 * targets.outputs + 4 * _CUT_WORDS * prepared.search.groups(targets)
    batch = min(max(_BATCH_BYTES // (12 * count + node_bytes * widest_level), 1), _MOST_BATCH_TREES)
    parts = []
    for first in range(0, trees, batch):
        size, key = min(batch, trees - first), seed << 32 | first
        counts = cupy.full((size, count), 0 if bootstrap else 1, np.float32)
        if bootstrap:
            _bootstrap((blocks(count, 256), size), (256,), (counts, np.uint64(key), *ints(count)))
        counts *= as_weights(weights)
        parts.append(prepared.grow(targets, counts, key))
    return joined(parts)


class _Grower:
    """See `Grower`."""

    def __init__(self, rows: Array, growth: Growth) -> None:
        count, width = rows.shape
        self._growth = growth = growth._replace(candidates=min(growth.candidates or width, width))
        self._columns = cupy.empty((width, count), np.float32)
        _transpose(
            (blocks(count, WARP), blocks(width, WARP)), (WARP, 8), (rows, self._columns, *ints(count, width))
        )
        self.search = (
            ExactSearch(self._columns)
            if growth.cuts == "exact"
            else HistogramSearch(rows, self._columns, growth)
        )
        self._added = cupy.empty(2, np.int32)

    def grow(self, targets: Targets, weights: Array, seed: int = 0) -> Grown:
        problem, trees, search = self._problem(targets, weights), len(weights), self.search
        tables, groups = _Tables(targets, trees), search.groups(targets)
        order, nodes = cupy.empty((1, weights.size), np.int32), cupy.empty((trees, _NODE_WORDS), np.int32)
        _plant((trees,), (1024,), (problem, order, nodes, np.uint64(seed)))
        order = search.first_order(order)
        levels_left = self._growth.max_depth or len(weights[0])
        while count := len(nodes):
            totals = cupy.empty((count, targets.outputs + 1), np.float64)
            cuts = cupy.empty((count, groups if levels_left else 0, _CUT_WORDS), np.int32)
            links = tables.next_links(count)
            _summarise((count,), threads_for(count), (problem, order, nodes, totals, *ints(not levels_left)))
            if levels_left:
                search.run(targets, count, (problem, order, nodes, totals, cuts))
            _choose((blocks(count, 8),), (8 * WARP,), (problem, nodes, cuts, links, *ints(count, groups)))
            _number((1,), (1024,), (links, self._added, *ints(count, tables.splits, tables.leaves)))
            splits, leaves = self._added.get().tolist()

            levels_left -= 1
            lists = len(order) if levels_left > 0 and splits else 1  # Leaves need only one.
            children = cupy.empty((2 * splits, _NODE_WORDS), np.int32)
            next_order = cupy.empty((lists, weights.size), np.int32)
            sizes = ints(count, groups, tables.splits)
            level = (problem, nodes, totals, cuts, links, order, next_order, children)
            _divide(
                (count * lists,), threads_for(count * lists), (*level, *tables.extend(splits, leaves), *sizes)
            )
            nodes, order = children, next_order
        return tables.download()

    def _problem(self, targets: Targets, weights: Array) -> Any:
        growth, values = self._growth, targets.values
        fields = (
            *(
                0 if array is None else array.data.ptr
                for array in (self._columns, weights, targets.labels, values)
            ),
            values.size // len(values) if values is not None and len(values) > 1 else 0,
            *(growth.penalty, growth.min_leaf_weight, growth.min_gain),
            *self._columns.shape[::-1],
            *(targets.outputs, growth.candidates, growth.min_leaf_rows, growth.cuts == "random"),
        )
        return np.array(fields, _PROBLEM).view(f"V{_PROBLEM.itemsize}")  # CuPy is slow to pass named fields.


class _Tables:
    """The trees so far, on the device. The levels' links, in a row, are the roots and then `children`."""

    def __init__(self, targets: Targets, trees: int) -> None:
        self._trees, self._linked = trees, 0
        # All leaves of one class are the same, and come first.
        self._shared = 0 if targets.labels is None else targets.outputs
        self.splits, self.leaves = 0, self._shared
        room = 64 * trees
        self._links = cupy.empty(2 * room, np.int32)
        self._of_splits = [cupy.empty(room, dtype) for dtype in (np.int32, np.float32, np.float32)]
        self._values = cupy.empty((room + self._shared, targets.outputs), np.float32)

    def next_links(self, count: int) -> Array:
        self._linked += count
        self._links = _with_room(self._links, self._linked)
        return self._links[self._linked - count : self._linked]

    def extend(self, splits: int, leaves: int) -> list[Array]:
        """The features, thresholds, gains and leaves, with room for this many more."""
        self.splits, self.leaves = self.splits + splits, self.leaves + leaves
        self._of_splits = [_with_room(table, self.splits) for table in self._of_splits]
        self._values = _with_room(self._values, self.leaves)
        return [*self._of_splits, self._values]

    def download(self) -> Grown:
        features, thresholds, gains = (table[: self.splits].get() for table in self._of_splits)
        links, values = self._links[: self._linked].get(), self._values[: self.leaves].get()
        values[: self._shared, : self._shared] = np.eye(self._shared)
        children = links[self._trees :].reshape(-1, 2)
        return Grown(Trees(links[: self._trees], features, thresholds, children, values), gains)


def _with_room(table: Array, rows: int) -> Array:
    if rows <= len(table):
        return table
    larger = cupy.empty((2 * rows, *table.shape[1:]), table.dtype)
    larger[: len(table)] = table
    return larger
