"""What triggers and markers mean, alike in a live stream and in a file."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LINES = 1 << 16
_UNCONNECTED_LINES = 0xFF
"""A 16-bit trigger port with an 8-bit cable reads its upper lines as high."""
_MARKER_STREAM = re.compile(r"(trigger|marker|event|stim)s?[\W_]?(stream)?", re.IGNORECASE)
_VALUE = re.compile(r"(trigger|marker|event)?[\W_]?(value|code|label)|trigger|marker|event", re.IGNORECASE)


class Codes:
    """Turns a trigger channel's values into codes, with 0 for none. Give it the samples in order."""

    def __init__(self, name: str) -> None:
        self._is_status = name.strip().casefold() == "status"
        self._has_state, self._is_unconnected = _SoFar(), _SoFar()

    def __call__(self, values: NDArray[Any]) -> NDArray[np.float64]:
        codes = values.astype(np.float64)
        lost = ~np.isfinite(codes)
        codes[lost | (codes == -1)] = 0
        # Above its 16 trigger lines, BioSemi keeps the amplifier's state, so those bits are never all 0.
        codes[self._has_state(lost | (np.abs(codes) >= _LINES)) | self._is_status] %= _LINES
        codes[self._is_unconnected(lost | (codes // 256 == _UNCONNECTED_LINES))] %= 256
        return codes


class _SoFar:
    """Whether something has held at every sample up to each one."""

    def __init__(self) -> None:
        self._has_held = True

    def __call__(self, holds: NDArray[np.bool_]) -> NDArray[np.bool_]:
        so_far = np.logical_and.accumulate(holds) & self._has_held
        self._has_held = self._has_held and bool(holds.all())
        return so_far


class Onsets:
    """Finds where a code begins. A pulse counts once, however it is split over chunks."""

    def __init__(self, name: str) -> None:
        self._codes, self._last = Codes(name), 0.0

    def __call__(self, values: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Their places in this chunk, and their codes."""
        codes = np.concatenate([[self._last], self._codes(values)])
        self._last = codes[-1]
        places = np.flatnonzero((codes[1:] != codes[:-1]) & (codes[1:] != 0))
        return places, codes[places + 1]


def is_marker_stream(name: str, kind: str) -> bool:
    """Whether a stream's name or type says that it carries markers, though it may have a regular rate."""
    return any(_MARKER_STREAM.fullmatch(text.strip()) for text in (name, kind))


def value_column(labels: Sequence[str]) -> int:
    """Which channel of a marker stream is the marker. Some have times beside it."""
    return next((column for column, label in enumerate(labels) if _VALUE.fullmatch(label.strip())), 0)
