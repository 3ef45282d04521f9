"""Artifact subspace reconstruction, causal and with a fixed delay.

At every multiple of `step` samples there is an update. It finds the leading principal directions of the
weighted signal's last window, by power iteration. Those with more variance than their limit are rebuilt from
the rest, as the calibration's covariance predicts them. That is a projection of low rank, which is kept as
pairs of a map and a filter. Until the next update, the output turns from the projection before to this one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

MOST_DIRECTIONS = 16
MOST_CHANNELS = 512
MOST_ROWS = 128
"""A longer window is thinned to this many samples, which biases no variance."""
ITERATIONS = 8
NEGLIGIBLE = 1e-8
"""What is left of a window, as a share of its strongest direction's variance, when only rounding is left."""


class Timing(NamedTuple):
    """In samples. Neither `window` nor `delay` may exceed the workspace's window."""

    window: int
    step: int
    delay: int

    @property
    def stride(self) -> int:
        return -(-self.window // MOST_ROWS)

    @property
    def rows(self) -> int:
        return self.window // self.stride


def bind(
    space: Workspace,
    timing: Timing,
    directions: int,
    limits: NDArray[np.float64],
    precision: NDArray[np.float64],
    rings: tuple[Array, Array, Array],
) -> Step:
    """`rings` are the source, its weighted copy and the target. At most `directions` are rebuilt at a time.

    The unit direction v may have the variance `v @ limits @ v`. `precision` inverts the calibration's
    covariance. Both are (channels, channels) and symmetric.
    """
    slots = space.max_hops * space.hop // timing.step + 3
    pairs = space.state((slots, directions, 2, len(limits)), np.float32)
    counts = space.state((slots,), np.int32)
    tables = space.backend.upload(np.stack([limits, precision]))
    return twin(space.backend, __name__).bind(space, timing, (*rings, tables, pairs, counts))
