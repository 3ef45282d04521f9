"""Counts how a pipeline is used, until the history takes the counts."""

import json
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from nervelane.pipelines.engine.protocol import RunnerStatus
from nervelane.service.store.history import Event, Sum

_LONGEST_GAP_S = 1.0
"""Between two messages. After a longer one the machine was suspended."""
_HELD_BACK = ("rejected", "bad_signal")


class Usage:
    """A message stands until the next one. One that says what the last did costs a single sum."""

    def __init__(self, pipeline: str) -> None:
        self._pipeline = pipeline
        self._sums: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0, 0.0, 0.0])
        self._events: list[tuple[str, str]] = []
        self._standing: dict[tuple[str, str], float] = {}
        self._said: object = None
        self._sent_at = self._stood_s = 0.0
        self._limits: dict[str, float] = {}
        self._has_classes = self._has_model = False
        self.is_on = True

    def follow(self, model: Mapping[str, Any] | None, *, is_on: bool) -> None:
        """Take the description of the pipeline's model. Nobody wears a pipeline that has none."""
        self.is_on, self._has_model, self._has_classes = is_on, bool(model), bool(model and model["classes"])
        self._said = None
        controls = model["controls"] if model else {}
        velocities = {name: own for name, own in controls.items() if own["kind"] == "velocity"}
        if "speed" in velocities and self._has_classes:
            velocities = {"speed": velocities["speed"]}
        self._limits = {name: max(map(abs, own["range"])) for name, own in velocities.items()}

    def hear(self, message: Mapping[str, Any], safe_label: str, *, has_signal: bool) -> None:
        """Take a message as it is sent."""
        seconds, self._sent_at = min(message["sent_at"] - self._sent_at, _LONGEST_GAP_S), message["sent_at"]
        self._stood_s += seconds
        before, state = self._standing, message["state"]
        said = (state, message["reason"], message["label"], message["controls"], safe_label, has_signal)
        if said == self._said:
            return
        self._settle()
        self._said = said
        self._standing = now = {}
        if not (has_signal and self.is_on and self._has_model):
            return
        now["time", "worn"] = 0.0
        if state in ("asleep", "disarmed"):
            now["time", state] = 0.0
        elif state in _HELD_BACK or message["reason"] == "awaiting_rest":
            now["rejection", message["reason"]] = 0.0
        elif state == "active":
            speeds = {n: abs(message["controls"].get(n) or 0) / limit for n, limit in self._limits.items()}
            if not self._has_classes:
                now |= {("command", name): speed for name, speed in speeds.items() if speed}
            elif message["label"] != safe_label:
                now["command", message["label"]] = max(speeds.values(), default=1.0)
        for key in now:
            if key not in before:
                self._sums[key][0] += 1

    def look(self, status: RunnerStatus, seconds: float) -> None:
        """Take a status as it has stood for so long."""
        if ("time", "worn") not in self._standing:
            return
        for channel in {fault["channel"] for fault in status.faults}:
            self._sums["fault", channel][1] += seconds
        if (score := status.drift["score"]) is not None:
            row = self._sums["drift", ""]
            row[1:] = row[1] + seconds, row[2] + seconds * score

    def count_update(self) -> None:
        """The model has learned from use."""
        if self.is_on:
            self._sums["update", ""][0] += 1

    def note(self, kind: str, detail: Mapping[str, Any]) -> None:
        """Keep an event, with the time."""
        if self.is_on:
            time = datetime.now().astimezone().isoformat(timespec="seconds")
            self._events.append((kind, json.dumps({"time": time, **detail})))

    def take(self, day: str) -> tuple[list[Sum], list[Event]]:
        """All since the last time, as of this day."""
        self._settle()
        sums = [Sum(self._pipeline, day, *key, int(n), s, total) for key, (n, s, total) in self._sums.items()]
        events = [Event(self._pipeline, day, *each) for each in self._events]
        self._sums.clear()
        self._events.clear()
        return sums, events

    def _settle(self) -> None:
        seconds, self._stood_s = self._stood_s, 0.0
        for key, speed in self._standing.items() if seconds else ():
            row = self._sums[key]
            row[1] += seconds
            row[2] += seconds * speed
