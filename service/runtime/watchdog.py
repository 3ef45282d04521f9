"""The last word on what a pipeline says. It runs outside the engine, so it outlives any fault in there."""

import asyncio
import dataclasses
import secrets
from collections.abc import Callable
from typing import Any

from nervelane.pipelines.decoding.decision import Decision, message
from nervelane.pipelines.decoding.reasons import STATE_OF, Reason
from nervelane.pipelines.engine.protocol import Report, SwitchState

HEARTBEAT_S = 0.07
"""A message is promised every 100 ms. The rest is room for a late timer."""

_ONCE = {"gesture", "selection"}
_FAULTS = ("no_signal", "bad_signal")
_AWAKE = ("idle", "rejected", "active")
_RUNNING = ("asleep", *_AWAKE)

CallLater = Callable[[float, Callable[[], None]], asyncio.TimerHandle]
Send = Callable[[dict[str, Any], bool], None]
"""Takes a message, and whether it must overtake those that still wait."""


class Watchdog:
    """Turns the engine's reports into messages, repeats the latest, and goes safe when reports stop."""

    def __init__(
        self, clock: Callable[[], float], call_later: CallLater, send: Send, on_fault: Callable[[], None]
    ) -> None:
        self._clock, self._call_later, self._send, self._on_fault = clock, call_later, send, on_fault
        self.safe_label = ""
        self.safe_controls: dict[str, float | None] = {}
        self.model_id: str | None = None
        self.model_names: dict[str | None, str] = {}
        """By id. During a swap, decisions come from two models."""
        self._armed, self._switch = False, SwitchState()
        self._decision = _without_window("no_stream")
        self._timestamp: float | None = None
        self._alive_until = self._decision_until = self._sent_at = 0.0
        self._run, self._seq, self._events = secrets.token_hex(4), 0, 0
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = 0.0
        self.latest: dict[str, Any] = {}
        """The last message that was sent."""
        self.stops = 0
        """Raise it with each order that interrupts a command. No hop is one until the engine has heard."""

    @property
    def armed(self) -> bool:
        """Once this is set to False, no `active` message is sent or still waits."""
        return self._armed

    @armed.setter
    def armed(self, armed: bool) -> None:
        if armed == self._armed:
            return
        self._armed = armed
        self.stops += not armed
        if armed and self._decision.state in ("disarmed", "active"):
            # Only a hop from now on may be a command.
            self._decision = dataclasses.replace(self._decision, state="warming_up", reason="awaiting_rest")
        if self._timer is not None:
            self._publish(overtake=not armed)

    def set_switch(self, switch: SwitchState) -> None:
        """Once it is asleep, no `active` message is sent or still waits, whatever the engine has heard."""
        falls_asleep, self._switch = switch.asleep and not self._switch.asleep, switch
        if falls_asleep and self._decision.state in _AWAKE:
            self._decision = dataclasses.replace(self._decision, state="asleep", reason="asleep")
            if self._timer is not None:
                self._publish(overtake=True)

    @property
    def has_signal(self) -> bool:
        """Whether samples arrive in time. A message's state doesn't tell that while disarmed."""
        return self._decision.state != "no_signal"

    def start(self) -> None:
        """Send the first message, and keep sending."""
        self._publish()

    def stop(self) -> None:
        """Send a last, safe message."""
        if self._timer is not None:
            self._decision, self._timestamp = _without_window("stopped"), None
            self._publish(overtake=True)
            self._timer.cancel()
            self._timer = None

    def farewell(self) -> dict[str, Any]:
        """A safe message for one receiver that will get no more."""
        return message(
            Decision("no_signal", self.safe_label, controls=self.safe_controls, reason="stopped"),
            run=self._run,
            seq=self._seq + 1,
            sent_at=self._clock(),
            fresh=False,
            timestamp=None,
            latency_ms=None,
            model=None,
        )

    def new_run(self) -> None:
        """The stream was opened, so `sample` starts again from 0."""
        self.lose_signal("no_stream")
        self._run = secrets.token_hex(4)

    def lose_signal(self, reason: Reason) -> None:
        """Show that there is no window, and why. That goes safe now, without waiting for the deadline."""
        if self._decision.sample is not None or self._decision.reason != reason:
            self._show(_without_window(reason), None)

    def report(self, report: Report) -> None:
        """Take the engine's report of one chunk."""
        self._alive_until = report.alive_until
        # The report itself may have waited in the pipe.
        is_late = self._clock() > self._alive_until
        for decision, timestamp in report.hops:
            if is_late:
                decision.state, decision.reason = "no_signal", "late"
            elif report.stops < self.stops and decision.state == "active":
                decision.state, decision.reason = "warming_up", "awaiting_rest"
            self._decision_until = report.decision_until
            self._show(decision, timestamp)
        if is_late or (report.waiting == "late" and not report.hops):
            self.lose_signal("late")
        elif not report.hops and (report.ended or self._decision.sample is None):
            self.lose_signal(report.waiting)
        self._schedule()

    def _show(self, decision: Decision, timestamp: float | None) -> None:
        is_new_fault = decision.state in _FAULTS and self._decision.state in _RUNNING
        if self._switch.asleep and decision.state in _AWAKE:
            decision.state = decision.reason = "asleep"
        self._decision, self._timestamp = decision, timestamp
        if self._timer is not None:
            self._publish(fresh=decision.sample is not None)
            if decision.event and decision.event.keys() & _ONCE and decision.state == "active":
                # No heartbeat may command a brief gesture or a selection again.
                self._decision = dataclasses.replace(decision, state="rejected", reason="repeat", event=None)
            if is_new_fault:
                self._on_fault()

    def _expires_at(self) -> float:
        if self._decision.sample is not None:
            # Samples that trickle in keep the signal alive, but must not keep an old command alive.
            return min(self._alive_until, self._decision_until)
        return float("inf") if self._decision.state == "no_signal" else self._alive_until

    def _publish(self, *, fresh: bool = False, overtake: bool = False) -> None:
        now = self._sent_at = self._clock()
        decision, timestamp = self._decision, self._timestamp
        model_id = decision.model_id or self.model_id
        self._seq += 1
        self.latest = sent = message(
            decision,
            run=self._run,
            seq=self._seq,
            sent_at=now,
            fresh=fresh,
            timestamp=timestamp,
            latency_ms=None if timestamp is None else round(1e6 * (now - timestamp)) / 1000,
            model=self.model_names.get(model_id),
        )
        sent["model_id"] = model_id
        if self._switch.mode is not None:
            sent.setdefault("mode", self._switch.mode)
        self._events += fresh and decision.event is not None
        if self._events:
            sent["events"] = self._events
        if not self._armed:
            sent["state"] = sent["reason"] = "disarmed"
        elif decision.state == "disarmed":  # The engine made it before it heard of the arming.
            sent["state"], sent["reason"] = "warming_up", "awaiting_rest"
        if sent["state"] != "active":
            sent["label"], sent["controls"] = self.safe_label, self.safe_controls
        self._send(sent, overtake)
        if self._timer is None:
            self._set_timer()

    def _schedule(self) -> None:
        if self._timer is not None and self._expires_at() < self._timer_at:
            self._timer.cancel()
            self._set_timer()

    def _set_timer(self) -> None:
        self._timer_at = min(self._sent_at + HEARTBEAT_S, self._expires_at())
        delay_s = max(self._timer_at - self._clock(), 0.001)
        self._timer = self._call_later(delay_s, self._wake)

    def _wake(self) -> None:
        now = self._clock()
        try:
            if now >= self._expires_at():
                self.lose_signal("silent")
            elif now >= self._sent_at + HEARTBEAT_S - 0.001:
                self._publish()
        finally:
            self._set_timer()


def _without_window(reason: Reason) -> Decision:
    return Decision(STATE_OF[reason], "", reason=reason)
