"""Decides what a controller hears, and when. It does no I/O, and all its times are `time.monotonic`."""

import dataclasses
import threading
from collections import deque

from nervelane.service.client.message import LATE, NO_LINK, Message

_SAFE_EVERY_S = 0.1
_MOST_EVENTS = 4096
_STOPS = ("disarmed", "no_signal", "asleep")
_WITH_SAFE_LABEL = (*_STOPS, "bad_signal", "warming_up", "idle", "rejected")
"""What a later service puts in `label` in any other state is not known."""


class Inbox:
    """Holds the newest message, and every event. One thread may put while another takes."""

    def __init__(self, safe_label: str) -> None:
        self._safe_label = safe_label
        self._lock = threading.Lock()
        self._unread: Message | None = None
        self._expires_at = float("-inf")
        self._events: deque[tuple[Message, float]] = deque(maxlen=_MOST_EVENTS)
        """Unread ones, each with the time until which it may be a command."""
        self._counted: int | None = None
        """The service's count of events, as far as each was given or reported lost."""
        self._failure: Exception | None = None
        self._has_begun = False
        """The first message is always a safe one."""
        self._safe_since: float | None = None
        """When the latest message was given, if it was a safe one of our own."""

    def put(self, message: Message, expires_at: float) -> None:
        """A message has come."""
        with self._lock:
            if message.state in _WITH_SAFE_LABEL:
                self._safe_label = message.label
            elif not message.active:
                message = dataclasses.replace(message, label=self._safe_label, controls={})
            if message.state in _STOPS:
                self._expire_events()
            if self._counted is None:
                self._counted = message.events - message.is_event
            if message.is_event:
                self._events.append((message, expires_at))
            self._unread, self._expires_at = None if message.is_event else message, expires_at

    def lose(self, failure: Exception | None = None) -> None:
        """The link has closed. With `failure`, for good."""
        with self._lock:
            self._unread, self._expires_at, self._failure = None, float("-inf"), failure
            self._expire_events()

    def take(self, now: float) -> Message | float:
        """The message to yield, or how long to wait at most before asking again.

        A failure is raised only after a safe message has been given.
        """
        with self._lock:
            if self._events and self._has_begun:
                event, expires_at = self._events.popleft()
                if now >= expires_at and event.active:
                    event = dataclasses.replace(event, state=LATE, label=self._safe_label, controls={})
                return self._give(event)
            message, self._unread = self._unread, None
            if now < self._expires_at and self._has_begun:
                return self._expires_at - now if message is None else self._give(message)
            if self._safe_since is not None:
                if self._failure is not None:
                    raise self._failure
                if (wait_s := self._safe_since + _SAFE_EVERY_S - now) > 0:
                    return wait_s
            self._has_begun, self._safe_since = True, now
            return Message(state=NO_LINK, label=self._safe_label)

    def _give(self, message: Message) -> Message:
        before, counted = message.events - message.is_event, self._counted or 0
        lost = before - counted if before >= counted else before  # A service that restarts counts anew.
        self._counted, self._safe_since = message.events, None
        return dataclasses.replace(message, lost_events=lost) if lost else message

    def _expire_events(self) -> None:
        """No command that waits here may follow a stop."""
        if self._events and self._events[-1][1] > float("-inf"):
            self._events = deque(((event, float("-inf")) for event, _ in self._events), _MOST_EVENTS)
