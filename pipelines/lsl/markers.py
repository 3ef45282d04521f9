"""A stream of markers, kept connected, and the clock that they are on."""

import functools
import threading
from collections import deque

from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.discovery import (
    ROUND_S,
    Discovery,
    MarkerSource,
    Selector,
    pick,
    pick_markers_of,
)
from nervelane.pipelines.lsl.inlet import MarkerInlet

HISTORY_S = 10.0
"""How long before or after its sample a marker may arrive."""
MOST_WAITING = 1024
_POLL_S = 0.05


def marker_time(stamp: float, offset_s: float, newest: float) -> float:
    """A marker may be on this machine's clock, or on the signal's, which is `offset_s` behind it.

    On a third clock, all that is known is that it came with the `newest` sample.
    """
    time = min(stamp, stamp + offset_s, key=lambda candidate: abs(candidate - newest))
    return time if abs(time - newest) < HISTORY_S else newest


class MarkerFeed:
    """Keeps a marker stream connected on a thread of its own, since connecting would hold up the signal."""

    def __init__(
        self, selector: Selector, discovery: Discovery, stopped: threading.Event, *, of_signal: bool = False
    ) -> None:
        """With `of_signal`, `selector` is a signal's, and the markers are those that go with it."""
        self._pick = pick_markers_of if of_signal else functools.partial(pick, signal=False)
        self._selector, self._discovery, self._stopped = selector, discovery, stopped
        self._channel = selector.channel if isinstance(selector, MarkerSource) else None
        self._received: deque[tuple[float, str]] = deque(maxlen=MOST_WAITING)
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
                self._read(MarkerInlet(self._pick(streams, self._selector), self._channel))
            except StreamError as error:
                self.problem = f"Markers: {error}"
            # A search that the signal has only just asked for will do, so that both connect together.
            asked_at = library.now() - ROUND_S / 2

    def _read(self, inlet: MarkerInlet) -> None:
        inlet.open()
        self.problem = None
        while not self._stopped.is_set():
            self._received.extend(inlet.pull(_POLL_S))
