"""A window's signature, and how like each of several taught ones it is.

A signature is 1 + 3 G numbers for G channels: the level, which is their mean log power, and then the shape:
each channel's log power less the level, its correlation with a partner, and that with its own sample before.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

MOST_CHANNELS = 16
KINDS = 3
FLOOR = 1e-12
"""Added to a power, to keep a flat channel finite."""


class Stretch(NamedTuple):
    """The part of a window that is read: `samples` of them, of which the last is `lag` before its end."""

    samples: int
    lag: int
    is_differenced: bool
    """Whether to take the steps between samples, for a signal that still has its offset."""


def bind(
    space: Workspace,
    stretch: Stretch,
    pairs: NDArray[np.int32],
    maps: NDArray[np.float64],
    source: Array,
    rows: Array,
) -> Step:
    """Write each window's signature to `rows`, then the `maps`' distances, then their margins.

    `pairs` is (G, 2): a channel and its partner. A map is (2 + 3 G, 1 + 3 G), and takes the signature with a
    1 after it. Its first output is the margin, and the mean square of the others is the distance.
    """
    tables = map(space.backend.upload, (pairs, maps.astype(np.float32)))
    step: Step = twin(space.backend, __name__).bind(space, stretch, *tables, source, rows)
    return step
