"""How the protocol's commands and events lie on the pipes, and the engine's end of those.

A command is a line of JSON. Events go in parcels, each a MessagePack list after its length. A busy service
gets tens of thousands of reports a second, which msgspec reads. Any other event is JSON, for pydantic.
"""

import os
import threading
from collections.abc import Iterable
from typing import Annotated, BinaryIO, TypeAlias

import msgspec
from pydantic import ConfigDict, Field, TypeAdapter

from nervelane.pipelines.engine.protocol import AnyCommand, Event, News, Report

Request: TypeAlias = tuple[int, int, Annotated[AnyCommand, Field(discriminator="do")]]
"""A command's number, its runner's key, and the command."""
Notice: TypeAlias = tuple[int, Event]
"""A reply with its command's number, a runner's event with its key, or any other event with 0."""

_WITH_NAN = ConfigDict(ser_json_inf_nan="constants")
REQUESTS: TypeAdapter[Request] = TypeAdapter(Request, config=_WITH_NAN)
_NEWS: TypeAdapter[News] = TypeAdapter(Annotated[News, Field(discriminator="event")], config=_WITH_NAN)
_encode = msgspec.msgpack.Encoder(enc_hook=lambda number: number.item()).encode  # For NumPy's numbers.
_decode = msgspec.msgpack.Decoder(list[tuple[int, Report | bytes]]).decode
_LENGTH_BYTES = 4


def packed(number: int, event: Event) -> msgspec.Raw:
    """A notice, for a parcel."""
    return msgspec.Raw(
        _encode((number, event if isinstance(event, Report) else _NEWS.serializer.to_json(event)))
    )


def parcel(notices: Iterable[msgspec.Raw]) -> bytes:
    """What goes on the pipe."""
    content = _encode(list(notices))
    return len(content).to_bytes(_LENGTH_BYTES) + content


def unpacked(received: bytes) -> tuple[list[Notice], bytes]:
    """The notices of the whole parcels that a pipe has brought, and the start of the next parcel."""
    notices: list[Notice] = []
    start, size = _LENGTH_BYTES, len(received)
    while start < size and (stop := start + int.from_bytes(received[start - _LENGTH_BYTES : start])) <= size:
        notices += [
            (number, event if isinstance(event, Report) else _NEWS.validate_json(event))
            for number, event in _decode(received[start:stop])
        ]
        start = stop + _LENGTH_BYTES
    return notices, received[start - _LENGTH_BYTES :]


class ServiceLink:
    """The engine's end of the pipes. The process ends when the service has gone."""

    def __init__(self, commands: BinaryIO, events: BinaryIO) -> None:
        self._commands, self._events, self._sending = commands, events, threading.Lock()
        self._gatherer: int | None = None
        self._gathered: list[msgspec.Raw] = []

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
                    self._events.write(parcel(self._gathered[:count]))
                    self._events.flush()
                except OSError:
                    os._exit(0)
                del self._gathered[:count]

    def receive(self) -> Request:
        """Wait for a command."""
        if not (line := self._commands.readline()).endswith(b"\n"):
            os._exit(0)
        return REQUESTS.validate_json(line)
