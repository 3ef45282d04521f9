"""uvicorn's websocket protocol, without the megabytes that it would queue for a stalled subscriber."""

import asyncio
import contextlib
import socket
from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.protocol import OPEN

EXTENSION = "nervelane.protocol"
"""The key in the scope's extensions under which a route finds its connection."""

_UNSENT_BYTES = 2048


class PromptWebSocket(WebSocketsSansIOProtocol):
    """`writable` is cleared as soon as the peer stops taking messages, so that they can be dropped."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.transport.set_write_buffer_limits(high=1, low=0)
        with contextlib.suppress(AttributeError, OSError):  # Windows has no such option.
            connection = transport.get_extra_info("socket")
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)

    @property
    def is_open(self) -> bool:
        """Whether the connection has been accepted, and neither side has begun to close it."""
        return self.conn.state is OPEN and not self.transport.is_closing()

    def write_frame(self, frame: bytes) -> bool:
        """Send a whole frame at once, with no task and no middleware between. False if it has to wait."""
        if not (self.is_open and self.writable.is_set()):
            return False
        self.transport.write(frame)
        return True

    def send_receive_event_to_app(self) -> None:
        """No route reads what a subscriber sends."""
        self.frames = []

    def handle_connect(self, event: Any) -> None:
        super().handle_connect(event)
        if hasattr(self, "scope"):  # A malformed handshake gets none.
            extensions: dict[str, Any] = self.scope["extensions"]
            extensions[EXTENSION] = self
