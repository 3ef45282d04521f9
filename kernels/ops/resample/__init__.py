"""Takes some channels of a ring, and lowers their rate with a causal polyphase filter."""

import math

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

DELAY = 8
"""In samples of the lower rate. The filter reaches back twice as far."""
PASSED_SHARE, STOPPED_SHARE = 0.35, 0.55
"""Of the lower rate: the filter is flat up to the first, and takes 50 dB off from the second."""


def design(hop: int, lower_hop: int) -> NDArray[np.float64]:
    """(phases, taps). A phase is an output's place after the latest input, and its taps go back in time."""
    if hop == lower_hop:
        return np.ones((1, 1))
    up, down = (size // math.gcd(hop, lower_hop) for size in (lower_hop, hop))
    times = np.arange(-DELAY * down, DELAY * down + 1) / down
    response = np.sinc((PASSED_SHARE + STOPPED_SHARE) * times) * np.kaiser(len(times), 5.0)
    table = np.pad(response, (0, -len(response) % up)).reshape(-1, up).T
    return np.asarray(table / table.sum(axis=1, keepdims=True))  # Or an offset would become a ripple.


def reach(hop: int, lower_hop: int) -> int:
    """How many input samples an output depends on, at most."""
    return 1 if hop == lower_hop else 2 * DELAY * hop // lower_hop + 1


def bind(space: Workspace, lower: Workspace, columns: list[int], source: Array, target: Array) -> Step:
    """From `source`, a ring of `space`, to `target`, a ring of `lower`, whose cursor the step also sets.

    The last sample of each hop is the last that its outputs depend on. `reach` must be within the window.
    """
    table = design(space.hop, lower.hop)
    tables = space.backend.upload(np.array(columns, np.int32)), space.backend.upload(table)
    down = space.hop * len(table) // lower.hop
    return twin(space.backend, __name__).bind(space, lower, *tables, down, source, target)
