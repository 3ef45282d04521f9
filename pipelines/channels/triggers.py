"""What triggers and markers mean, alike in a live stream and in a file."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels import names

_LINES = 1 << 16
_UNCONNECTED_LINES = 0xFF
"""A 16-bit trigger port with an 8-bit cable reads its upper lines as high."""
_LEAST_PULSE = 15
"""How many times the noise, from one sample to the next, an analog trigger's range must be."""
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


def without_noise(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A whole trigger channel that an analog input recorded, as codes: 1, 2 and so on by a pulse's height.

    Any other channel is returned as it is.
    """
    finite = values[np.isfinite(values)]
    steps = np.abs(np.diff(finite))
    if len(finite) < 20 or np.count_nonzero(steps) < len(steps) / 4:
        return values
    low, high, middle = finite.min(), finite.max(), np.median(finite)
    noise = float(np.quantile(steps, 0.9))
    if high - low < _LEAST_PULSE * noise:
        return values
    # The line idles where it nearly always is, or else at the end that is nearer to 0.
    idle = middle
    if np.mean(np.abs(finite - middle) < (high - low) / 10) < 0.8:
        end = min(low, high, key=abs)
        idle = np.median(finite[np.abs(finite - end) < (high - low) / 10])
    heights = np.nan_to_num(np.abs(values - idle), posinf=0)
    least = max(heights.max() / 10, 4 * noise)
    # A pulse ends at a lower level than it must reach, so that noise on a slow edge doesn't split it.
    edges = np.flatnonzero(np.diff(heights > least / 2, prepend=False, append=False)).reshape(-1, 2)
    pulses = [(start, stop) for start, stop in edges if heights[start:stop].max() > least]
    tops = np.array([np.quantile(heights[start:stop], 0.75) for start, stop in pulses])
    ordered = np.sort(tops)
    bounds = ordered[1:][np.diff(ordered) > least]
    codes = np.zeros(len(values))
    for (start, stop), top in zip(pulses, tops, strict=True):
        codes[start + np.argmax(heights[start:stop] > top / 2) : stop] = 1 + np.count_nonzero(bounds <= top)
    return codes


def is_marker_stream(name: str, kind: str) -> bool:
    """Whether a stream's name or type says that it carries markers, though it may have a regular rate."""
    return any(_MARKER_STREAM.fullmatch(text.strip()) for text in (name, kind))


def value_column(labels: Sequence[str]) -> int:
    """Which channel of a marker stream is the marker. Some have times beside it."""
    return next((column for column, label in enumerate(labels) if _VALUE.fullmatch(label.strip())), 0)


def named_column(labels: Sequence[str], wanted: str) -> int | None:
    """The channel of a marker stream that the user gave, by name or by number from 0."""
    keys = list(map(names.key, labels))
    if names.key(wanted) in keys:
        return keys.index(names.key(wanted))
    return int(wanted) if wanted.isdecimal() and int(wanted) < len(labels) else None
