"""Mailboxes that keep one slow subscriber from delaying another, or from acting on a backlog."""

import asyncio
from collections import deque
from collections.abc import Callable

_MOST_WAITING = 256


class Mailbox:
    """Messages for one subscriber. While its connection takes none, only the newest is kept."""

    def __init__(self, writable: asyncio.Event, on_drop: Callable[[int], None]) -> None:
        self.writable, self._on_drop = writable, on_drop
        self._waiting: deque[str] = deque()
        self._filled = asyncio.Event()
        self.is_closed = False

    def put(self, text: str, *, overtake: bool = False) -> None:
        """With `overtake`, the messages that still wait are never sent."""
        if self._waiting and (overtake or not self.writable.is_set() or len(self._waiting) >= _MOST_WAITING):
            self._on_drop(len(self._waiting))
            self._waiting.clear()
        self._waiting.append(text)
        self._filled.set()

    def close(self) -> None:
        """No more will come."""
        self.is_closed = True
        self._filled.set()

    async def wait(self) -> bool:
        """Wait for a message. False when the mailbox is closed and empty."""
        if not self._waiting and not self.is_closed:
            self._filled.clear()
            await self._filled.wait()
        return bool(self._waiting)

    def take(self) -> str:
        """The next message. Take it only when it can be written, so that a disarm can still stop it."""
        return self._waiting.popleft()
