"""Who hears a pipeline: subscribers to its decisions, viewers of its signal, and its outputs."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from pydantic_core import to_json

from nervelane.pipelines.engine.settings import VIEWS
from nervelane.service.outputs.base import Output
from nervelane.service.runtime.subscribers import Mailbox, text_frame


class Audience:
    """A message is encoded and framed once, and the same bytes go to everyone."""

    def __init__(self, on_views_change: Callable[[], None]) -> None:
        self._on_views_change = on_views_change
        self.outputs: list[Output] = []
        self.listeners: set[Mailbox] = set()
        self._viewers: dict[str, set[Mailbox]] = {view: set() for view in VIEWS}
        self._is_closed = False

    @property
    def mailboxes(self) -> set[Mailbox]:
        """Of all subscribers."""
        return self.listeners.union(*self._viewers.values())

    @property
    def views(self) -> list[str]:
        """Those that someone is looking at. The engine makes frames only for them."""
        return [view for view, group in self._viewers.items() if group]

    @contextlib.contextmanager
    def subscribed(self, mailbox: Mailbox, view: str | None) -> Iterator[None]:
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
        encoded, is_event = to_json(message), message["fresh"] and "event" in message
        frame = text_frame(encoded)
        for listener in self.listeners:
            listener.put(frame, overtake=overtake, is_event=is_event)
        for output in self.outputs:
            output.send(message, encoded)

    def show(self, view: str, text: str) -> None:
        """Give a frame of the signal to its viewers."""
        frame = text_frame(text.encode())
        for viewer in self._viewers[view]:
            viewer.put(frame)

    def replace_outputs(self, outputs: list[Output], farewell: dict[str, Any]) -> list[Output]:
        """Returns the outputs that are no longer wanted. Each has had the safe message `farewell`."""
        retired = [output for output in self.outputs if output not in outputs]
        self.outputs = outputs
        for output in retired:
            output.send(farewell, to_json(farewell))
        return retired

    def close(self) -> None:
        """Let go of the subscribers."""
        self._is_closed = True
        for mailbox in self.mailboxes:
            mailbox.close()
