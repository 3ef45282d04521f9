"""What triggers and markers mean, alike in a live stream and in a file."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LINES = 1 << 16
_UNCONNECTED_LINES = 0xFF00
"""A 16-bit trigger port with an 8-bit cable reads its upper lines as high."""
_MARKER_STREAM = re.compile(r"(trigger|marker|event|stim)s?[\W_]?(stream)?", re.IGNORECASE)
_VALUE = re.compile(r"(trigger|marker|event)?[\W_]?(value|code|label)|trigger|marker|event", re.IGNORECASE)


class Codes:
    """Turns a trigger channel's values into codes, with 0 for none. Give it the samples in order."""

    def __init__(self, name: str) -> None:
        self._is_status = name.strip().casefold() == "status"
        self._is_always_high = True

    def __call__(self, values: NDArray[Any]) -> NDArray[np.float64]:
        codes = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
        # Above its 16 trigger lines, BioSemi keeps the amplifier's state, so those bits are never all 0.
        high = np.logical_and.accumulate((np.abs(codes) >= _LINES) | ~np.isfinite(values))
        high &= self._is_always_high
        self._is_always_high = bool(high[-1]) if len(high) else self._is_always_high
        codes[codes == -1] = 0
        codes[high | self._is_status] %= _LINES
        codes[(codes >= _UNCONNECTED_LINES) & (codes < _LINES)] -= _UNCONNECTED_LINES
        return codes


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
