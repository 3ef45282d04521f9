"""Gives each marker the index of its sample, whichever of the two arrives first."""

import functools
import threading
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels.triggers import Onsets
from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.discovery import ROUND_S, Discovery, Selector, pick, pick_markers_of
from nervelane.pipelines.lsl.inlet import MarkerInlet, marker_text

_HISTORY_S = 10.0
_MOST_WAITING = 1024
_MOST_CHUNKS = 1 << 15
_POLL_S = 0.05

Marker = tuple[int, str]
"""A sample's index and the marker's text."""


def marker_time(stamp: float, offset_s: float, newest: float) -> float:
    """A marker may be on this machine's clock, or on the signal's, which is `offset_s` behind it.

    On a third clock, all that is known is that it came with the `newest` sample.
    """
    time = min(stamp, stamp + offset_s, key=lambda candidate: abs(candidate - newest))
    return time if abs(time - newest) < _HISTORY_S else newest


class Aligner:
    """Matches the stamps of markers to those of samples."""

    def __init__(self) -> None:
        self._chunks: deque[tuple[int, NDArray[np.float64]]] = deque(maxlen=_MOST_CHUNKS)
        self._unplaced: deque[tuple[float, str]] = deque(maxlen=_MOST_WAITING)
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
        while abs(chunks[0][1][-1] - newest) > _HISTORY_S:
            chunks.popleft()
        self._waiting += [(marker_time(stamp, offset_s, newest), text) for stamp, text in markers]
        placed = [(self._nearest(time), text) for time, text in self._waiting if time <= newest]
        self._waiting = [marker for marker in self._waiting if marker[0] > newest][:_MOST_WAITING]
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


class MarkerFeed:
    """Keeps a marker stream connected on a thread of its own, since connecting would hold up the signal."""

    def __init__(
        self, selector: Selector, discovery: Discovery, stopped: threading.Event, *, of_signal: bool = False
    ) -> None:
        """With `of_signal`, `selector` is a signal's, and the markers are those that go with it."""
        self._pick = pick_markers_of if of_signal else functools.partial(pick, signal=False)
        self._selector, self._discovery, self._stopped = selector, discovery, stopped
        self._received: deque[tuple[float, str]] = deque(maxlen=_MOST_WAITING)
        self.problem: str | None = "Looking for the marker stream."
        threading.Thread(target=self._run, name="markers", daemon=True).start()

    def take(self) -> list[tuple[float, str]]:
        """The markers that have come since the last call."""
        return [self._received.popleft() for _ in range(len(self._received))]

    def _run(self) -> None:
        asked_at = self._discovery.early() or library.now()
        while not self._stopped.wait(_POLL_S):
            if (streams := self._discovery.since(asked_at)) is None:
                continue
            try:
                self._read(MarkerInlet(self._pick(streams, self._selector)))
            except StreamError as error:
                self.problem = f"Markers: {error}"
            # A search that the signal has only just asked for will do, so that both connect together.
            asked_at = library.now() - ROUND_S / 2

    def _read(self, inlet: MarkerInlet) -> None:
        inlet.open()
        self.problem = None
        while not self._stopped.is_set():
            self._received.extend(inlet.pull(_POLL_S))
