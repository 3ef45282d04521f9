"""uvicorn's websocket protocol, without the megabytes that it would queue for a stalled subscriber."""

import asyncio
import contextlib
import socket
from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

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

    def handle_connect(self, event: Any) -> None:
        super().handle_connect(event)
        if hasattr(self, "scope"):  # A malformed handshake gets none.
            extensions: dict[str, Any] = self.scope["extensions"]
            extensions[EXTENSION] = self
