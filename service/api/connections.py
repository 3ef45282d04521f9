"""Stands between each socket and uvicorn: it hands over a client's bytes in turns, and ends idle ones."""

import asyncio
import contextlib
import time
from typing import Any, cast

from uvicorn.protocols.http.h11_impl import H11Protocol

from nervelane.service.api.turns import Rank, Turns

IDLE_S = 10.0
"""How long a connection may go without a whole request's head, or without taking a reply."""
MOST_CONNECTIONS = 1024
"""Beside the websockets."""

_CHECKS = 4
_TURN_S = 0.001
_MOST_UNREAD = 1 << 16
_HTTP_SLICE, _WEBSOCKET_SLICE = 2048, 256
"""Six bytes can be a chunk or a frame, so only a short slice is sure to be parsed in a few milliseconds."""
_WEBSOCKET_PAUSE_S = 0.01
"""A subscriber has nothing to send but pongs, so its bytes are read slowly."""


class ClientConnections:
    """uvicorn's factory of protocols."""

    def __init__(self, turns: Turns, most_subscribers: int) -> None:
        self.turns = turns
        self.http: dict[ClientConnection, None] = {}
        """Those that are no websockets, oldest first."""
        _allow_open_files(2 * (MOST_CONNECTIONS + most_subscribers) + 1024)

    def __call__(self, **arguments: Any) -> "ClientConnection":
        return ClientConnection(H11Protocol(**arguments), self)

    def admit(self, connection: "ClientConnection") -> None:
        """At the limit an old one goes, and not the new one, which may bring a disarm."""
        if len(self.http) >= MOST_CONNECTIONS:
            next((each for each in self.http if each.is_idle), next(iter(self.http))).drop()
        self.http[connection] = None


class ClientConnection(asyncio.Protocol):
    """The socket's protocol, and the transport of uvicorn's protocol."""

    def __init__(self, http: H11Protocol, connections: ClientConnections) -> None:
        self._http, self._connections = http, connections
        self._protocol: asyncio.Protocol = http
        self._unread = bytearray()
        self._is_wanted = self._is_reading = True
        self._has_asked = self._has_ended = False
        self._idle_checks, self._last_request = 0, http.cycle
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_idle(self) -> bool:
        """Whether it is the client's move: to send a request, or to take a reply."""
        http = self._http
        return http.cycle is None or http.cycle.response_complete or http.flow.write_paused

    def drop(self) -> None:
        """End it at once."""
        self._stop_watching()
        self._transport.abort()

    # What the socket calls.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = wire = cast("asyncio.Transport", transport)
        self.write, self.close, self.is_closing = wire.write, wire.close, wire.is_closing
        self.get_extra_info, self.abort = wire.get_extra_info, wire.abort
        self.set_write_buffer_limits = wire.set_write_buffer_limits
        self._http.connection_made(cast("asyncio.Transport", self))
        self._connections.admit(self)
        self._check_idle()

    def data_received(self, data: bytes) -> None:
        self._unread += data
        self._go_on()

    def eof_received(self) -> bool:
        # A client may send a disarm and leave. The connection ends once its bytes have been handed over.
        self._has_ended = True
        return bool(self._unread) and self._transport.get_extra_info("sslcontext") is None

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_watching()
        if self._unread and self._is_wanted and self._rank() is Rank.DISARM:
            self._protocol.data_received(bytes(self._unread[:_HTTP_SLICE]))
        self._unread.clear()
        self._protocol.connection_lost(exc)

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._idle_checks = 0
        self._protocol.resume_writing()

    # What uvicorn calls.

    def pause_reading(self) -> None:
        self._is_wanted = False

    def resume_reading(self) -> None:
        self._is_wanted = True
        self._go_on()

    def set_protocol(self, protocol: asyncio.Protocol) -> None:
        """It has become a websocket, which has pings to tell whether it lives."""
        self._protocol = protocol
        self._stop_watching()

    def _go_on(self) -> None:
        if self.is_closing():
            return
        if self._has_ended and not self._unread:
            self._transport.close()
        elif (has_room := len(self._unread) < _MOST_UNREAD) != self._is_reading and not self._has_ended:
            self._is_reading = has_room
            self._transport.resume_reading() if has_room else self._transport.pause_reading()
        if self._unread and self._is_wanted and not self._has_asked:
            self._has_asked = True
            self._connections.turns.ask(self._rank(), self._take_turn)

    def _rank(self) -> Rank:
        words = self._unread[:128].replace(b"?", b" ").split(b" ", 2)
        return Rank.of(words[1].decode("latin-1")) if len(words) > 2 else Rank.OTHER

    def _take_turn(self) -> None:
        end = time.perf_counter() + _TURN_S
        while self._hand_over() and self._protocol is self._http and time.perf_counter() < end:
            pass
        if self._protocol is self._http:
            self._end_turn()
        else:
            asyncio.get_running_loop().call_later(_WEBSOCKET_PAUSE_S, self._end_turn)

    def _end_turn(self) -> None:
        self._has_asked = False
        self._go_on()

    def _hand_over(self) -> bool:
        if not (self._unread and self._is_wanted) or self.is_closing():
            return False
        size = _HTTP_SLICE if self._protocol is self._http else _WEBSOCKET_SLICE
        piece = bytes(self._unread[:size])
        del self._unread[:size]
        try:
            self._protocol.data_received(piece)
        except BaseException:
            self.drop()
            raise
        return True

    def _check_idle(self) -> None:
        is_same, self._last_request = self._http.cycle is self._last_request, self._http.cycle
        self._idle_checks = self._idle_checks + 1 if self.is_idle and is_same else 0
        if self._idle_checks > _CHECKS:
            self.drop()
        else:
            self._timer = asyncio.get_running_loop().call_later(IDLE_S / _CHECKS, self._check_idle)

    def _stop_watching(self) -> None:
        self._connections.http.pop(self, None)
        if self._timer is not None:
            self._timer.cancel()


def _allow_open_files(count: int) -> None:
    """With the usual limit of 1,024, idle clients could use up the files that a disarm needs."""
    with contextlib.suppress(ImportError, OSError, ValueError):  # Windows has no such limit.
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
