"""What a bridge needs of a board."""

from collections.abc import Generator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import StreamError

SILENT_S = 2.0
FIRST_SILENT_S = 6.0
"""An Arduino restarts when its port is opened, and a radio takes a while."""


class LinkError(StreamError):
    """The board is away or makes no sense. Trying again may help."""


class Layout(NamedTuple):
    """Of a board's stream."""

    labels: tuple[str, ...]
    types: tuple[str, ...]
    units: tuple[str, ...]
    rate_hz: float


class Chunk(NamedTuple):
    """What has come since the last one, which may be nothing."""

    layout: Layout | None
    """None until it is known."""
    samples: NDArray[np.float64]
    """(samples, channels)."""
    counter: NDArray[np.float64] | None = None
    """The packet number of each sample."""
    damaged: int = 0
    """Lines that were no sample."""


class Board(Protocol):
    def chunks(self) -> Generator[Chunk, None, None]:
        """Connect, and give a chunk at least every 0.1 s. Raises `LinkError`."""
