"""Keeps a board connected, and its samples flowing to an LSL outlet."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from nervelane.pipelines.bridges.board import FIRST_SILENT_S, SILENT_S, Board, Chunk, Layout, LinkError
from nervelane.pipelines.bridges.losses import Losses
from nervelane.pipelines.bridges.settings import Health
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.player import open_outlet

_RETRY_S = 1.0
_TELL_EVERY_S = 1.0
_LONGEST_FILLED_S = 0.1
"""A shorter loss is sent as NaN, which keeps the timing for the filters. A longer one is a gap."""


class Bridge:
    """The outlet outlasts a lost link, so its consumers only see a silence."""

    def __init__(self, board: Board, name: str, tell: Callable[[Health], None]) -> None:
        """`tell` hears each change of state, and the counts once a second."""
        self._board, self._name, self._tell = board, name, tell
        self.stop = threading.Event()
        self._health, self._told_at = Health(), 0.0
        self._layout: Layout | None = None
        self._outlet: Any = None

    def run(self) -> None:
        """Until `stop` is set. Raises `StreamError` for what trying again can't mend."""
        while True:
            try:
                self._follow()
            except LinkError as error:
                self._health.reconnects += self._health.state == "streaming"
                self._health.state, self._health.problem = "connecting", str(error)
                self._report()
            if self.stop.wait(_RETRY_S):
                return

    def _follow(self) -> None:
        losses: Losses | None = None
        with contextlib.closing(self._board.chunks()) as chunks:
            due_at = None
            for chunk in chunks:
                now = library.now()
                if self.stop.is_set():
                    return
                self._health.damaged_lines += chunk.damaged
                if chunk.layout is not None and len(chunk.samples):
                    losses = losses or Losses(chunk.layout.rate_hz)
                    self._push(chunk, chunk.layout, losses, now)
                    due_at = now + SILENT_S
                elif now > (due_at := due_at or now + FIRST_SILENT_S):
                    raise LinkError(
                        "The board sends no samples. Check that it is switched on, and its battery."
                    )
                if now - self._told_at >= _TELL_EVERY_S:
                    self._report()

    def _push(self, chunk: Chunk, layout: Layout, losses: Losses, now: float) -> None:
        if layout != self._layout:
            self._outlet = None
            about: dict[str, Any] = {"label": layout.labels, "type": layout.types, "unit": layout.units}
            self._outlet = open_outlet(
                self._name, "ExG", len(layout.labels), layout.rate_hz, "double64", **about
            )
            self._layout = layout
        samples, places = chunk.samples, np.arange(len(chunk.samples))
        lost = losses.before(chunk.counter) if chunk.counter is not None else {0: chunk.damaged}
        for at, count in reversed(lost.items()):
            self._health.lost_samples += count
            places[at:] += count
            if count <= _LONGEST_FILLED_S * layout.rate_hz:
                samples = np.insert(samples, [at] * count, np.nan, axis=0) if count else samples
                places = np.insert(places, at, places[at] - np.arange(count, 0, -1))
        # Counted back from now, so that what waited in a buffer shows its age.
        stamps = now - (places[-1] - places) / layout.rate_hz
        self._outlet.push_chunk(np.ascontiguousarray(samples), stamps.tolist())
        self._health.samples += len(chunk.samples)
        if self._health.state != "streaming":
            self._health.state, self._health.problem = "streaming", None
            self._health.channels, self._health.rate_hz = layout.labels, layout.rate_hz
            self._report()

    def _report(self) -> None:
        self._told_at = library.now()
        self._tell(dataclasses.replace(self._health))
