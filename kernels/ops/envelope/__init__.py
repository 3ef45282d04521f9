"""The Bayesian filter of Sanger (2007): each channel's most probable amplitude, sample by sample."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

MOST_LEVELS = 256
CLIP = 4.0
"""A sample counts as at most this many times the top level, whose likelihood then can't underflow."""


class Belief(NamedTuple):
    """What the filter assumes about a channel."""

    levels: int
    """How many amplitudes it can have, evenly spread up to the channel's top one."""
    drift: float
    """The chance in each sample of a move to the next level up, and the same down."""
    jump: float
    """The chance in each sample of a move to any level."""
    gaussian: bool
    """Samples are normal, with the amplitude as their RMS. Else they are Laplacian, with it as their MAV."""


def bind(
    space: Workspace, belief: Belief, tops: NDArray[np.float64], source: Array, features: Array, column: int
) -> Step:
    """Write each channel's amplitude at the end of each hop to `features[hop, column:]`.

    `tops` is (channels,), in the signal's unit. Of equally probable levels, the lowest wins.
    """
    backend, inverse = space.backend, belief.levels / np.arange(1, belief.levels + 1)
    # With a sample's size s, or its square, the likelihoods are table[0] * exp(table[1] * s).
    table = backend.upload(np.stack([inverse, -(inverse**2) / 2 if belief.gaussian else -inverse]))
    chances = space.state((len(tops), belief.levels), np.float64)
    arrays = (source, features, backend.upload(tops), table, chances)
    return twin(backend, __name__).bind(space, belief, arrays, column)
