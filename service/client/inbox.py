"""Decides what a controller hears, and when. It does no I/O, and all its times are `time.monotonic`."""

import threading

from nervelane.service.client.message import NO_LINK, Message

_SAFE_EVERY_S = 0.1


class Inbox:
    """Holds the newest message. One thread may put while another takes."""

    def __init__(self, safe_label: str) -> None:
        self._safe_label = safe_label
        self._lock = threading.Lock()
        self._unread: Message | None = None
        self._expires_at = float("-inf")
        self._failure: Exception | None = None
        self._has_begun = False
        """The first message is always a safe one."""
        self._safe_since: float | None = None
        """When the latest message was given, if it was a safe one of our own."""

    def put(self, message: Message, expires_at: float) -> None:
        """A message has come."""
        with self._lock:
            if not message.active:
                self._safe_label = message.label
            self._unread, self._expires_at = message, expires_at

    def lose(self, failure: Exception | None = None) -> None:
        """The link has closed. With `failure`, for good."""
        with self._lock:
            self._unread, self._expires_at, self._failure = None, float("-inf"), failure

    def take(self, now: float) -> Message | float:
        """The message to yield, or how long to wait at most before asking again.

        A failure is raised only after a safe message has been given.
        """
        with self._lock:
            message, self._unread = self._unread, None
            if now < self._expires_at and self._has_begun:
                if message is None:
                    return self._expires_at - now
                self._safe_since = None
                return message
            if self._safe_since is not None:
                if self._failure is not None:
                    raise self._failure
                if (wait_s := self._safe_since + _SAFE_EVERY_S - now) > 0:
                    return wait_s
            self._has_begun, self._safe_since = True, now
            return Message(state=NO_LINK, label=self._safe_label)
