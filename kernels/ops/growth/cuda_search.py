"""The two ways to find a level's cuts on the GPU, each with the form of the rows that it needs."""

from typing import Any

import cupy
import numpy as np

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel, processors
from nervelane.kernels.errors import DataError
from nervelane.kernels.ops.growth import Growth, Targets
from nervelane.kernels.ops.growth.bins import BINS, find_fences, sample_of

_SORTED_AT_ONCE = 1 << 24
_MOST_EXACT_OUTPUTS = 4096


def threads_for(count: int) -> tuple[int]:
    """The size of `count` blocks that each take a node. Few nodes are large ones."""
    return (1024 if count <= 512 else 128,)


class ExactSearch:
    """Over a sorted list of the rows for each feature."""

    def __init__(self, columns: Array) -> None:
        self._lists = _sorted_rows(columns)

    def groups(self, targets: Targets) -> int:
        """How many cuts the search offers each node."""
        return len(self._lists)

    def first_order(self, planted: Array) -> Array:
        """The roots' lists of rows."""
        return self._lists

    def run(self, targets: Targets, nodes: int, level: tuple[Any, ...]) -> None:
        """Fill in the level's cuts."""
        if targets.outputs > _MOST_EXACT_OUTPUTS:
            raise DataError(f"On the GPU, a tree learns at most {_MOST_EXACT_OUTPUTS} classes or outputs.")
        count = nodes * len(self._lists)
        threads = (256 if count <= 2048 else 64,)
        load_kernel(__file__, "exact.search")((count,), threads, level, shared_mem=8 * targets.outputs)


class HistogramSearch:
    """Over the features' bins. Its methods are those of `ExactSearch`."""

    def __init__(self, rows: Array, columns: Array, growth: Growth) -> None:
        count, width = rows.shape
        self._candidates, self._counted = growth.candidates or width, growth.min_leaf_rows > 1
        sample = cupy.ascontiguousarray(columns.take(cupy.asarray(sample_of(count)), axis=1))
        ordered = cupy.take_along_axis(sample, _sorted_rows(sample), axis=1)
        self._fences = cupy.ascontiguousarray(find_fences(ordered, cupy.arange(max(width, BINS) + 1)))
        self._bins = cupy.empty(rows.shape, np.uint8)
        strips = blocks(width, WARP)
        grid = (min(blocks(count, 256), blocks(6 * processors(), strips)), strips)
        load_kernel(__file__, "prepare.digitise")(
            grid, (WARP, 8), (rows, self._fences, self._bins, *ints(count, width))
        )

    def groups(self, targets: Targets) -> int:
        return blocks(self._candidates, self._shape(targets)[0])

    def first_order(self, planted: Array) -> Array:
        return planted

    def run(self, targets: Targets, nodes: int, level: tuple[Any, ...]) -> None:
        group, planes = self._shape(targets)
        flags = {"CLASSES": int(targets.labels is not None), "COUNTED": int(self._counted)}
        kernel = load_kernel(__file__, "histogram.search", GROUP=group, PLANES=planes, **flags)
        kernel((nodes * self.groups(targets),), (group * WARP,), (*level, self._bins, self._fences))

    def _shape(self, targets: Targets) -> tuple[int, int]:
        """The features and the planes of a block's histograms, which must fit in 48 kB."""
        planes = self._counted + (targets.labels is None) + targets.outputs
        return (16, 2) if planes <= 2 else (4, 8)


def _sorted_rows(columns: Array) -> Array:
    """(features, rows) int32: each feature's rows, from its least value to its greatest."""
    width, count = columns.shape
    lists, step = cupy.empty((width, count), np.int32), max(_SORTED_AT_ONCE // count, 1)
    for first in range(0, width, step):
        part = columns[first : first + step]
        keys = cupy.empty(part.size, np.uint64)
        load_kernel(__file__, "prepare.sort_keys")(
            (blocks(part.size, 256),), (256,), (part, keys, *ints(count, part.size))
        )
        lists[first : first + step] = (cupy.argsort(keys) % count).reshape(part.shape)
    return lists
