"""How the protocol's commands and events lie on the pipes, and the engine's end of those.

A command is a line of JSON. An event has its length before it. It is JSON too, unless it is a report: there
are tens of thousands of those a second, and as MessagePack they take a quarter of the time.
"""

import os
import threading
from typing import Annotated, BinaryIO, TypeAlias

import msgspec
from pydantic import ConfigDict, Field, TypeAdapter

from nervelane.pipelines.engine.protocol import AnyCommand, Event, Report

Request: TypeAlias = tuple[int, int, Annotated[AnyCommand, Field(discriminator="do")]]
"""A command's number, its runner's key, and the command."""
Notice: TypeAlias = tuple[int, Annotated[Event, Field(discriminator="event")]]
"""A reply with its command's number, a runner's event with its key, or any other event with 0."""

_WITH_NAN = ConfigDict(ser_json_inf_nan="constants")
REQUESTS: TypeAdapter[Request] = TypeAdapter(Request, config=_WITH_NAN)
_NOTICES: TypeAdapter[Notice] = TypeAdapter(Notice, config=_WITH_NAN)
_pack_report = msgspec.msgpack.Encoder(enc_hook=lambda number: number.item()).encode  # For NumPy's numbers.
_unpack_report = msgspec.msgpack.Decoder(tuple[int, Report]).decode
_LENGTH_BYTES = 4
_JSON_START = ord("[")


def packed(number: int, event: Event) -> bytes:
    """A notice, as it goes on the pipe."""
    notice = (number, event)
    content = _pack_report(notice) if type(event) is Report else _NOTICES.serializer.to_json(notice)
    return len(content).to_bytes(_LENGTH_BYTES) + content


def unpacked(received: bytes) -> tuple[list[Notice], bytes]:
    """The whole notices in what a pipe has brought, and the start of the next one."""
    notices: list[Notice] = []
    start, size = _LENGTH_BYTES, len(received)
    while start < size and (stop := start + int.from_bytes(received[start - _LENGTH_BYTES : start])) <= size:
        content = received[start:stop]
        notices.append(
            _NOTICES.validate_json(content) if content[0] == _JSON_START else _unpack_report(content)
        )
        start = stop + _LENGTH_BYTES
    return notices, received[start - _LENGTH_BYTES :]


class ServiceLink:
    """The engine's end of the pipes. The process ends when the service has gone."""

    def __init__(self, commands: BinaryIO, events: BinaryIO) -> None:
        self._commands, self._events, self._sending = commands, events, threading.Lock()
        self._gatherer: int | None = None
        self._gathered: list[bytes] = []

    def gather(self) -> None:
        """From now on, what the calling thread sends may wait for `flush`."""
        self._gatherer = threading.get_ident()

    def send(self, number: int, event: Event) -> None:
        """From any thread. Events arrive in the order of these calls."""
        self._gathered.append(packed(number, event))
        if threading.get_ident() != self._gatherer:
            self.flush()

    def flush(self) -> None:
        """Write what waits."""
        with self._sending:
            if count := len(self._gathered):
                try:
                    self._events.write(b"".join(self._gathered[:count]))
                    self._events.flush()
                except OSError:
                    os._exit(0)
                del self._gathered[:count]

    def receive(self) -> Request:
        """Wait for a command."""
        if not (line := self._commands.readline()).endswith(b"\n"):
            os._exit(0)
        return REQUESTS.validate_json(line)
