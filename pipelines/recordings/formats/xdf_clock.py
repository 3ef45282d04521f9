"""From the clock of an XDF stream to the recorder's."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recordings.formats.xdf_chunks import Stream

_RESET_S = 1.0
"""A clock offset that jumps by more than this belongs to a restarted computer."""
_SLACK_S = 10.0
"""How far a stamp may lie from the offsets that were measured, or written, around it."""


class Clock:
    """A robust line through the offsets between each two resets. Give it the stream's stamps in order.

    After a reset the same stamps may come again. Then it goes by where the stamps jump back, and by where
    the samples lie among the offsets in the file.
    """

    def __init__(self, stream: Stream) -> None:
        rows = np.array(stream.clock_offsets, np.float64).reshape(-1, 4)
        rows = rows[np.isfinite(rows).all(axis=1)]
        steps = np.diff(rows, axis=0)
        pieces = np.split(rows, np.flatnonzero((steps[:, 0] < 0) | (np.abs(steps[:, 1]) > _RESET_S)) + 1)
        # A lone offset among longer runs is a bad measurement, as when an outlet closes.
        self._pieces = [piece for piece in pieces if len(piece) > 1] or [p for p in pieces[:1] if len(p)]
        self._lines = np.array([_line(piece) for piece in self._pieces])
        self._eras = np.cumsum([0, *(new[0, 0] < old[-1, 0] for old, new in pairwise(self._pieces))])
        self._seen, self._era, self._latest_s = 0, 0, -np.inf

    def __call__(self, stamps_s: NDArray[np.float64]) -> NDArray[np.float64]:
        if not self._pieces:
            return stamps_s
        pieces = self._pieces_of(stamps_s) if len(self._pieces) > 1 else np.zeros(len(stamps_s), np.intp)
        origin_s, offset_s, slope = self._lines[pieces].T
        return np.asarray(stamps_s + offset_s + slope * (stamps_s - origin_s))

    def _pieces_of(self, stamps_s: NDArray[np.float64]) -> NDArray[np.intp]:
        numbers = self._seen + np.arange(len(stamps_s))
        eras = self._era + np.cumsum(np.diff(stamps_s, prepend=self._latest_s) < -_RESET_S)
        self._seen, self._era, self._latest_s = numbers[-1] + 1, eras[-1], stamps_s[-1]
        nearest, least_s = np.zeros(len(stamps_s), np.intp), np.full(len(stamps_s), np.inf)
        for index, piece in enumerate(self._pieces):
            (first_s, _, first, begun), (last_s, _, last, ended) = piece[0], piece[-1]
            away_s = np.maximum(first_s - stamps_s, stamps_s - last_s).clip(0)
            away_s += _SLACK_S * (eras != self._eras[index])
            if ended > begun:  # The offsets were written as the samples came.
                away_s[(numbers >= first) & (numbers < last)] = -1
                away_s[(numbers >= last) & (stamps_s < last_s - _SLACK_S)] += 2 * _SLACK_S
                away_s[(numbers < first) & (stamps_s > first_s + _SLACK_S)] += 2 * _SLACK_S
            nearest[away_s < least_s] = index
            least_s = np.minimum(least_s, away_s)
        return nearest


def _line(offsets: NDArray[np.float64]) -> tuple[float, float, float]:
    times_s, values_s = offsets[:, 0] - offsets[0, 0], offsets[:, 1]
    half = len(offsets) // 2
    spans_s, rises_s = (column[len(column) - half :] - column[:half] for column in (times_s, values_s))
    slope = float(np.median(rises_s[spans_s > 0] / spans_s[spans_s > 0])) if np.any(spans_s > 0) else 0.0
    return offsets[0, 0], float(np.median(values_s - slope * times_s)), slope
