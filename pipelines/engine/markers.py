"""Gives each marker the index of its sample, whichever of the two arrives first."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels.triggers import Onsets
from nervelane.pipelines.lsl.inlet import marker_text
from nervelane.pipelines.lsl.markers import HISTORY_S, MOST_WAITING, marker_time

_MOST_CHUNKS = 1 << 15

Marker = tuple[int, str]
"""A sample's index and the marker's text."""


class Aligner:
    """Matches the stamps of markers to those of samples."""

    def __init__(self) -> None:
        self._chunks: deque[tuple[int, NDArray[np.float64]]] = deque(maxlen=_MOST_CHUNKS)
        self._unplaced: deque[tuple[float, str]] = deque(maxlen=MOST_WAITING)
        self._waiting: list[tuple[float, str]] = []

    def align(
        self, first: int, times: NDArray[np.float64], offset_s: float, markers: list[tuple[float, str]]
    ) -> list[Marker]:
        """Take the times of the samples from index `first` on, and new markers. Return those now placed.

        `offset_s` is what it took to put the signal's stamps on this machine's clock.
        """
        self._unplaced += markers
        if not np.isfinite(times).all():  # The pipeline drops such a chunk, so no marker is placed in it.
            return []
        chunks, newest, markers = self._chunks, float(times[-1]), list(self._unplaced)
        self._unplaced.clear()
        chunks.append((first, times))
        while abs(chunks[0][1][-1] - newest) > HISTORY_S:
            chunks.popleft()
        self._waiting += [(marker_time(stamp, offset_s, newest), text) for stamp, text in markers]
        placed = [(self._nearest(time), text) for time, text in self._waiting if time <= newest]
        self._waiting = [marker for marker in self._waiting if marker[0] > newest][:MOST_WAITING]
        return placed

    def _nearest(self, time: float) -> int:
        best = (float("inf"), 0)
        for first, times in reversed(self._chunks):
            index = int(np.abs(times - time).argmin())
            best = min(best, (abs(float(times[index]) - time), first + index))
            if times[0] <= time:
                break
        return best[1]


class Trigger:
    """Reads markers from a channel."""

    def __init__(self, column: int, name: str = "") -> None:
        self._column, self._onsets = column, Onsets(name)

    def read(self, first: int, samples: NDArray[Any]) -> list[Marker]:
        """The markers among the samples from index `first` on."""
        places, codes = self._onsets(samples[:, self._column])
        return [
            (first + place, marker_text(code)) for place, code in zip(places.tolist(), codes, strict=True)
        ]
