"""The geometry and memory that the kernels of one program share."""

import copy

import numpy as np
from numpy.typing import DTypeLike

from nervelane.kernels.backends import Array, Backend

_BATCH_VALUES = 1 << 22
_MOST_BATCH_HOPS = 4096


def batch_hops(hop: int, channels: int, row_values: int) -> int:
    """How many hops an offline launch takes, so that its rings and its rows stay within some megabytes."""
    return min(max(_BATCH_VALUES // max(hop * channels, row_values), 1), _MOST_BATCH_HOPS)


class Workspace:
    """A launch processes up to `max_hops` hops of `hop` samples. One window ends with each hop.

    Signals live in rings of shape (capacity, channels), with sample n in row `n & mask`.
    `cursor[0]` is the number of samples before the current launch. Kernels with state take a
    cursor of 0 as the start of a new signal, so a restart costs no launch.
    """

    def __init__(self, backend: Backend, hop: int, window: int, max_hops: int) -> None:
        self.backend = backend
        self.hop = hop
        self.window = window
        self.max_hops = max_hops
        self.capacity = 1 << (window + max_hops * hop - 1).bit_length()
        self.mask = self.capacity - 1
        self.cursor = backend.zeros((1,), np.int64)
        self.states: list[Array] = []
        """Every array that carries something from one launch to the next."""
        self.bookmarks: list[Array] = []
        self.is_capturable = True
        """False once a step needs the host at every launch, so that the hop can't be one graph."""

    def narrowed(self, window: int) -> "Workspace":
        """The same rings and cursor, seen through a window that is no longer."""
        narrow = copy.copy(self)
        narrow.window = window
        return narrow

    def beside(self, hop: int, window: int) -> "Workspace":
        """One for the same launches at another rate. A step must set its cursor."""
        other = Workspace(self.backend, hop, window, self.max_hops)
        other.states, other.bookmarks = self.states, self.bookmarks
        return other

    def state(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """A zeroed array that a kernel keeps between launches."""
        self.states.append(self.backend.zeros(shape, dtype))
        return self.states[-1]

    def bookmark(self) -> Array:
        """One int64, for a kernel to note how far it has summed a ring. Restoring the rings sets it to 0."""
        self.bookmarks.append(self.backend.zeros((1,), np.int64))
        return self.bookmarks[-1]

    def ring(self, channels: int) -> Array:
        """A new signal ring."""
        return self.state((self.capacity, channels), np.float32)

    def rows(self, *shape: int, dtype: DTypeLike = np.float32) -> Array:
        """An array with one row of `shape` for each window of a launch."""
        return self.backend.zeros((self.max_hops, *shape), dtype)
