"""UDP outputs: JSON, and Open Sound Control."""

import math
import socket
from collections.abc import Callable
from ipaddress import IPv4Address
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, IPvAnyAddress
from pythonosc.osc_message_builder import OscMessageBuilder

from nervelane.pipelines.common.settings import Settings
from nervelane.service.common.errors import RefusalError

_Encoder = Callable[[dict[str, Any], bytes], bytes]


class _Destination(Settings):
    host: Annotated[
        IPvAnyAddress, BeforeValidator(lambda host: "127.0.0.1" if host == "localhost" else host)
    ] = IPv4Address("127.0.0.1")
    """An address, and not a name: commands must not go wherever a name server says."""
    port: int = Field(ge=1, le=65535)


class UdpSettings(_Destination):
    """Each message as one datagram of JSON."""

    kind: Literal["udp"]

    def open(self, pipeline: str) -> "DatagramOutput":
        return DatagramOutput(self, lambda message, encoded: encoded)


class OscSettings(_Destination):
    """Each message as state, label, confidence, seq, valid_for_ms, and then each control.

    Every message has the same types, all from OSC 1.0, so a position to hold is NaN.
    """

    kind: Literal["osc"]
    address: str | None = Field(None, pattern=r"^(/[A-Za-z0-9._-]+)+$", max_length=256)
    """By default /nervelane/<pipeline>."""

    def open(self, pipeline: str) -> "DatagramOutput":
        address = self.address or f"/nervelane/{pipeline}"

        def encode(message: dict[str, Any], _: bytes) -> bytes:
            builder = OscMessageBuilder(address)
            builder.add_arg(message["state"], "s")
            builder.add_arg(message["label"], "s")
            builder.add_arg(message["confidence"] or 0.0, "f")
            builder.add_arg(message["seq"] % 2**31, "i")
            builder.add_arg(message["valid_for_ms"], "i")
            for value in message["controls"].values():
                builder.add_arg(math.nan if value is None else value, "f")
            return builder.build().dgram

        return DatagramOutput(self, encode)


class DatagramOutput:
    """See `Output`."""

    def __init__(self, settings: _Destination, encode: _Encoder) -> None:
        self.settings: Settings = settings
        self.problem: str | None = None
        self._encode, self._address = encode, (str(settings.host), settings.port)
        try:
            self._socket = socket.socket(
                socket.AF_INET if settings.host.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM
            )
        except OSError as error:
            raise RefusalError(f"outputs: can't send to {settings.host}: {error.strerror}.") from None
        self._socket.setblocking(False)

    def send(self, message: dict[str, Any], encoded: bytes) -> None:
        try:
            self._socket.sendto(self._encode(message, encoded), self._address)
            self.problem = None
        except OSError as error:
            self.problem = f"Can't send to {self._address[0]} port {self._address[1]}: {error.strerror}."

    def close(self) -> None:
        self._socket.close()
