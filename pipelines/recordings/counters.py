"""The gaps that a packet counter shows."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recordings.contents import Contents

logger = logging.getLogger(__name__)

_LEAST_ORDERLY = 0.9
"""The share of a counter's moves that go by its usual step, or wrap."""
_EXACT_IN_FLOAT32 = 1 << 24
_SHORTEST_MEAN_SEGMENT_S = 2.0
_LONG_LOSS_S = 0.25


def breaks(source: Contents, rate_hz: float, known: Sequence[int]) -> list[int]:
    """The samples that follow a loss, going by the first counter. It warns of those that aren't `known`."""
    for number in source.with_role("counter")[:1]:
        values = source.values(number)
        if values.dtype.kind != "f":
            continue
        places, lost = _skips(values, source.columns[number].narrow)
        new = ~np.isin(places, known)
        places, lost = places[new], lost[new]
        if not len(places):
            continue
        what = f'{source.name} has lost samples: "{source.columns[number].name or number}" skips'
        # Where a radio drops packets all the time, no window would fit between two of them.
        if len(places) > 10 + source.samples / rate_hz / _SHORTEST_MEAN_SEGMENT_S:
            logger.warning("%s %d times. Only the long losses start a new segment.", what, len(places))
            return list(places[lost > _LONG_LOSS_S * rate_hz].tolist())
        logger.warning("%s %s.", what, "once" if len(places) == 1 else f"{len(places)} times")
        return list(places.tolist())
    return []


def _skips(values: NDArray[np.float64], narrow: bool) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The samples after a skip, and about how many were lost before each."""
    steps = np.diff(values)
    moves = np.flatnonzero(np.abs(steps) > 0.5)  # The samples of one packet may share a number.
    if len(moves) < 10 or (narrow and np.nanmax(values) >= _EXACT_IN_FLOAT32):
        return moves[:0], steps[:0]
    step, low, high = np.median(steps[moves]), np.nanmin(values), np.nanmax(values)
    odd = moves[np.abs(steps[moves] - step) > step / 2]
    before, after = values[odd], values[odd + 1]
    # A jump is the counter's own habit if it wraps, or is what it mostly does after that number.
    _, pair, repeats = np.unique(
        np.stack([before, after], 1), return_inverse=True, return_counts=True, axis=0
    )
    seen = np.sort(values[moves]) if len(odd) else before
    visits = np.searchsorted(seen, before, "right") - np.searchsorted(seen, before)
    times = repeats[pair.ravel()]
    odd = odd[~((before == high) & (after == low) | (times > 1) & (2 * times > visits))]
    if step <= 0 or len(odd) > (1 - _LEAST_ORDERLY) * len(moves):
        return moves[:0], steps[:0]
    return odd + 1, (steps[odd] - step) % (high - low + step) / step * len(values) / len(moves)
