"""Who hears a pipeline: subscribers to its decisions, viewers of its signal, and its outputs."""

import asyncio
import contextlib
import functools
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.json import encode
from websockets.frames import Frame, Opcode

from nervelane.pipelines.engine.settings import VIEWS, View
from nervelane.service.outputs.base import Output

_MOST_WAITING = 256


def text_frame(text: bytes) -> bytes:
    """UTF-8 as a server's websocket frame, which is the same for every subscriber."""
    return _frame_header(len(text)) + text


@functools.lru_cache(1024)
def _frame_header(length: int) -> bytes:
    return Frame(Opcode.TEXT, bytes(length)).serialize(mask=False)[: -length or None]


class Mailbox:
    """Frames for one subscriber. While its connection takes none, only the newest and the events are kept.

    `write` hands a frame to the connection, or returns False if that would have to queue it.
    """

    def __init__(self, write: Callable[[bytes], bool], on_drop: Callable[[int], None]) -> None:
        self._write, self._on_drop = write, on_drop
        self._waiting: deque[tuple[bytes, bool]] = deque()
        """Each with whether it is an event."""
        self._filled = asyncio.Event()
        self._is_stalled = self.is_closed = False

    def put(self, frame: bytes, *, overtake: bool = False, is_event: bool = False) -> None:
        """Write the frame now if it can be. With `overtake`, those that still wait are never sent."""
        if (waiting := self._waiting) and (overtake or self._is_stalled or len(waiting) >= _MOST_WAITING):
            events = () if overtake else (each for each in waiting if each[1])
            self._waiting = deque(list(events)[1 - _MOST_WAITING :])
            if dropped := len(waiting) - len(self._waiting):
                self._on_drop(dropped)
        if self._waiting or not self._write(frame):
            self._waiting.append((frame, is_event))
            self._filled.set()

    def close(self) -> None:
        """No more will come."""
        self.is_closed = True
        self._filled.set()

    async def wait(self) -> bool:
        """Wait for a frame that couldn't be written at once. False when the mailbox is closed and empty."""
        while not self._waiting and not self.is_closed:
            self._filled.clear()
            await self._filled.wait()
        return bool(self._waiting)

    def flush(self) -> bool:
        """Write what waits, as far as the connection takes it. Returns whether that was all."""
        while self._waiting and self._write(self._waiting[0][0]):
            self._waiting.popleft()
        self._is_stalled = bool(self._waiting)
        return not self._is_stalled


class Audience:
    """A message is encoded and framed once, and the same bytes go to everyone."""

    def __init__(self, on_views_change: Callable[[], None]) -> None:
        self._on_views_change = on_views_change
        self.outputs: list[Output] = []
        self.listeners: set[Mailbox] = set()
        self._viewers: dict[View, set[Mailbox]] = {view: set() for view in VIEWS}
        self._is_closed = False

    @property
    def mailboxes(self) -> set[Mailbox]:
        """Of all subscribers."""
        return self.listeners.union(*self._viewers.values())

    @property
    def views(self) -> list[View]:
        """Those that someone is looking at. The engine makes frames only for them."""
        return [view for view, group in self._viewers.items() if group]

    @contextlib.contextmanager
    def subscribed(self, mailbox: Mailbox, view: View | None) -> Iterator[None]:
        """Keep a mailbox among a view's viewers, or else among the listeners."""
        group = self._viewers[view] if view else self.listeners
        group.add(mailbox)
        if self._is_closed:
            mailbox.close()
        try:
            if view:
                self._on_views_change()
            yield
        finally:
            group.remove(mailbox)
            if view:
                self._on_views_change()

    def send(self, message: dict[str, Any], *, overtake: bool) -> None:
        """Give a message to the listeners and the outputs."""
        encoded, is_event = encode(message), message["fresh"] and "event" in message
        frame = text_frame(encoded)
        for listener in self.listeners:
            listener.put(frame, overtake=overtake, is_event=is_event)
        for output in self.outputs:
            output.send(message, encoded)

    def show(self, view: View, text: str) -> None:
        """Give a frame of the signal to its viewers."""
        frame = text_frame(text.encode())
        for viewer in self._viewers[view]:
            viewer.put(frame)

    def replace_outputs(self, outputs: list[Output], farewell: dict[str, Any]) -> list[Output]:
        """Returns the outputs that are no longer wanted. Each has had the safe message `farewell`."""
        retired = [output for output in self.outputs if output not in outputs]
        self.outputs = outputs
        for output in retired:
            output.send(farewell, encode(farewell))
        return retired

    def close(self) -> None:
        """Let go of the subscribers."""
        self._is_closed = True
        for mailbox in self.mailboxes:
            mailbox.close()
