"""Both ends of the way through a service: LSL outlets that send on schedule, and websocket subscribers.

They share one event loop, so that neither waits for the other's hold on the GIL.
"""

import asyncio
import contextlib
import itertools
import math
import secrets
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.player import CHUNK_S, open_signal_outlet
from nervelane.pipelines.models.model import Model
from nervelane.service.cli.bench.hops import POINTS, spread

_KIND = "Benchmark"
"""A pipeline that picks its source by a real type never finds such a stream."""
_TRIGGER = "bench-trigger"
_EVENT_S = 0.05


class Sender:
    """An amplifier that plays `noise` in a loop. For a model of epochs it has a trigger channel."""

    def __init__(self, model: Model, noise: NDArray[np.float32], phase: float) -> None:
        self.name, self.rate_hz = f"nervelane-bench-{secrets.token_hex(4)}", model.rate_hz
        self.step = hop = model.layout.hop
        """The samples from one decision to the next."""
        self.settings: dict[str, Any] = {"source": {"name": self.name, "channels": model.channels}}
        """Of a pipeline on this stream."""
        self._signal, channels = noise.reshape(-1, len(model.channels)), model.channels
        if model.layout.has_beats:
            raise NervelaneError(
                "A model of heartbeats decides only on beats, which the bench's noise has none of."
            )
        if model.layout.is_locked:
            self.step *= max(round(_EVENT_S * self.rate_hz / hop), 2)
            rows = np.arange(math.ceil(len(self._signal) / self.step) * self.step)
            self._signal = np.column_stack([self._signal.take(rows, 0, mode="wrap"), rows % self.step == 0])
            self.settings["markers"], channels = {"channel": _TRIGGER}, (*channels, _TRIGGER)
        self._chunk = min(max(round(CHUNK_S * self.rate_hz), 1), hop)
        self._outlet = open_signal_outlet(self.name, _KIND, channels, self.rate_hz, "float32", model.unit)
        period_s = self._chunk / self.rate_hz
        self._start = (library.now() // period_s + phase) * period_s
        self._pushed_at: list[float] = []

    async def send(self) -> None:
        """Until cancelled."""
        rows = np.arange(self._chunk)
        try:
            for first in itertools.count(0, self._chunk):
                chunk = self._signal.take(rows + first % len(self._signal), 0, mode="wrap")
                due = self._start + (first + self._chunk) / self.rate_hz
                await asyncio.sleep(due - library.now())
                while library.now() < due:  # uvloop's timers count whole milliseconds.
                    await asyncio.sleep(0.001)
                self._pushed_at.append(library.now())
                self._outlet.push_chunk(chunk, due)
        finally:
            del self._outlet

    def pushed_at(self, timestamp: float, before: float) -> float:
        """When the sample with this stamp was pushed. Its message came at `before`."""
        sample = round((timestamp - self._start) * self.rate_hz) - 1
        chunk = min(sample // self._chunk, len(self._pushed_at) - 1)
        # At a high rate, the error of LSL's clock correction can be a whole sample.
        return self._pushed_at[chunk - (self._pushed_at[chunk] > before)]


class Delivery(NamedTuple):
    """What subscribers got of the decisions that were due in a stretch of time."""

    latencies_ms: list[float]
    missed: int
    """Decisions that never came, or came too late to be commands."""
    states: Counter[str]

    @classmethod
    def joined(cls, tallies: "Sequence[Delivery]") -> "Delivery":
        """Of several subscribers, or of several stretches."""
        return cls(
            [each for tally in tallies for each in tally.latencies_ms],
            sum(tally.missed for tally in tallies),
            sum((tally.states for tally in tallies), Counter()),
        )

    def describe(self) -> dict[str, Any]:
        """As JSON values. Without a hop, the times are None."""
        times = spread(self.latencies_ms, 2) if self.latencies_ms else dict.fromkeys(POINTS)
        return {**times, "hops": len(self.latencies_ms), "missed": self.missed, "states": dict(self.states)}


class TimedSubscriber:
    """A subscriber. It only notes each message, since parsing would hold up the others."""

    def __init__(self, url: str, sender: Sender) -> None:
        self._url, self._sender = url, sender
        self.heard: list[tuple[float, str]] = []

    async def listen(self) -> None:
        """Until cancelled. Whatever a broken connection loses counts as missed."""
        clock = library.pylsl().local_clock
        with contextlib.suppress(OSError, WebSocketException):
            async with connect(self._url, proxy=None, compression=None, close_timeout=1) as socket:
                async for text in socket:
                    self.heard.append((clock(), str(text)))

    def is_decoding(self) -> bool:
        """Whether the latest message is of a hop in time, past the warm-up."""
        latest = from_json(self.heard[-1][1]) if self.heard else {}
        return latest.get("sample") is not None and latest["state"] not in ("no_signal", "warming_up")

    def tally(self, start: float, stop: float) -> Delivery:
        """Of the windows that end from `start` to `stop`, on the LSL clock."""
        sender, messages = self._sender, [(at, from_json(text)) for at, text in self.heard[:]]
        hops = [
            (at, message)
            for at, message in messages
            if message["fresh"] and message["state"] != "no_signal" and start <= message["timestamp"] < stop
        ]
        steps = np.diff([message["sample"] for _, message in hops]) / sender.step
        due = int((stop - start) * sender.rate_hz / sender.step)
        return Delivery(
            [1000 * (at - sender.pushed_at(message["timestamp"], at)) for at, message in hops],
            max(due - len(hops), int((steps.round() - 1).sum()), 0),
            Counter(message["state"] for _, message in hops),
        )
