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
        self._safe_due_at: float | None = None
        """None until the first message, which is always a safe one."""
        self._failure: Exception | None = None
        self._is_safe = False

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
            if now < self._expires_at and self._safe_due_at is not None:
                if message is None:
                    return self._expires_at - now
                self._is_safe = False
                return message
            if self._is_safe and self._failure is not None:
                raise self._failure
            if self._is_safe and self._safe_due_at is not None and now < self._safe_due_at:
                return self._safe_due_at - now
            self._is_safe, self._safe_due_at = True, now + _SAFE_EVERY_S
            return Message(state=NO_LINK, label=self._safe_label)
