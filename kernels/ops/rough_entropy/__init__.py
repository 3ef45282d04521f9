"""Rough entropy, and the greedy search for a reduct: attributes that tell as much of the label as all do.

Attributes B cut n rows into blocks of equal values. E(B) is the sum of size / n * log2(size) over the blocks,
and H(D|B) = E(B) - E(B and the label D). One sort, with the label in the key's low bits, lines up both
partitions. One pass over the sorted rows then tries every further attribute, without a sort for each.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, twin

MOST_VALUES = 8
"""An attribute's values are 0 to 7. With finer bins, all rows would soon differ, whatever their labels."""
TOLERANCE = 1e-9
"""Entropies closer than this many bits are equal."""

_LABEL_BITS = 8
_ATTRIBUTES_IN_KEY = 8


class Partition(NamedTuple):
    """The rows, sorted by block and then by label."""

    blocks: Array
    """(rows,) int64: each row's block, in the rows' own order."""
    order: Array
    """(rows,) int64"""
    firsts: Array
    """(2, rows) bool, in sorted order: the first rows of the blocks, and of the runs of one label in them."""


class Reduct(NamedTuple):
    """Attributes are column numbers, and entropies are H(D|B) in bits."""

    attributes: list[int]
    """`added` without those that later ones made redundant."""
    added: list[int]
    entropies: list[float]
    """With no attribute, and after each that was added."""
    floor: float
    """With all attributes."""


class Table:
    """`values` is (rows, attributes), each under `MOST_VALUES`. `labels` is (rows,), each under 256."""

    def __init__(self, backend: Backend, values: NDArray[np.uint8], labels: NDArray[np.int64]) -> None:
        self._backend, self._twin = backend, twin(backend, __name__)
        self._rows, self.attributes = values.shape
        self._values, self._labels = backend.upload(values), backend.upload(labels.astype(np.uint8))
        self._constant = backend.zeros((self._rows, 1), np.uint8)
        self._columns: dict[int, Array] = {}

    def partition(self, attributes: Sequence[int], within: Partition | None = None) -> Partition:
        """The blocks of `attributes`, inside those of an earlier partition if there is one."""
        blocks = self._backend.zeros((self._rows,), np.int64) if within is None else within.blocks
        for start in range(0, max(len(attributes), 1), _ATTRIBUTES_IN_KEY):
            keys = blocks.copy()
            for attribute in attributes[start : start + _ATTRIBUTES_IN_KEY]:
                if attribute not in self._columns:  # Reading down a column touches a cache line for each row.
                    self._columns[attribute] = self._values[:, attribute].copy()
                keys *= MOST_VALUES
                keys += self._columns[attribute]
            keys <<= _LABEL_BITS
            keys += self._labels
            order = keys.argsort()
            keys = keys[order]
            differences = keys[1:] ^ keys[:-1]
            firsts = self._backend.zeros((2, self._rows), np.bool_)
            firsts[:, 0] = True
            firsts[0, 1:], firsts[1, 1:] = differences >= 1 << _LABEL_BITS, differences > 0
            # Ranks take the keys' place, so that no key overflows however many attributes there are.
            blocks = self._backend.zeros((self._rows,), np.int64)
            blocks[order] = firsts[0].cumsum() - 1
        return Partition(blocks, order, firsts)

    def entropies(self, partition: Partition) -> tuple[float, float]:
        """E(B) and H(D|B)."""
        rough, with_label = self._twin.refined(self._constant, *partition[1:])[:, 0] / self._rows
        return float(rough), max(float(rough - with_label), 0.0)

    def with_each(self, partition: Partition) -> NDArray[np.float64]:
        """H(D|B and a), for every attribute a."""
        rough, with_label = self._twin.refined(self._values, *partition[1:]) / self._rows
        return np.asarray(np.maximum(rough - with_label, 0.0))

    def reduce(self, budget: int | None = None) -> Reduct:
        """Add the attribute that lowers H most, or the first of equals, until H is that of all attributes.

        Then remove those that have become redundant, the earliest first. A `budget` ends the adding early.
        """
        floor, partition = self._floor(), self.partition([])
        added: list[int] = []
        entropies = [self.entropies(partition)[1]]
        while entropies[-1] > floor + TOLERANCE and len(added) < min(
            budget or self.attributes, self.attributes
        ):
            candidates = self.with_each(partition)
            candidates[added] = np.inf
            added.append(int(np.argmax(candidates <= candidates.min() + TOLERANCE)))
            entropies.append(float(candidates[added[-1]]))
            partition = self.partition(added[-1:], partition)
        kept = list(added)
        for attribute in added[:-1]:
            others = [other for other in kept if other != attribute]
            if self.entropies(self.partition(others))[1] <= entropies[-1] + TOLERANCE:
                kept = others
        return Reduct(kept, added, entropies, floor)

    def _floor(self) -> float:
        partition, entropy = None, 0.0
        for start in range(0, self.attributes, _ATTRIBUTES_IN_KEY):
            partition = self.partition(range(self.attributes)[start : start + _ATTRIBUTES_IN_KEY], partition)
            if (entropy := self.entropies(partition)[1]) == 0:
                break
        return entropy
