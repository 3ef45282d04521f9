"""A child process that exchanges frames with the event loop."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any, cast

from nervelane.pipelines.engine import protocol as wire
from nervelane.service.common.config import Config

OnFrame = Callable[[dict[str, Any], bytes], None]


class Child(asyncio.SubprocessProtocol):
    """Frames are handled as they are read, with no task or thread between."""

    def __init__(self, on_frame: OnFrame | None = None) -> None:
        self._on_frame = on_frame
        self._buffer = bytearray()
        self._transport: asyncio.SubprocessTransport
        self.ended: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        """Gives the exit status, once every frame has been handled."""

    async def start(self, role: str, backend: str, config: Config, environment: Mapping[str, str]) -> None:
        """Start the process."""
        # -P keeps the working folder off the module path.
        command = [sys.executable, "-P", "-m", "nervelane.service.processes"]
        inherited = {name: value for name, value in os.environ.items() if name != "NERVELANE_TOKEN"}
        await asyncio.get_running_loop().subprocess_exec(
            lambda: self,
            *command,
            *(role, backend, config.log_format, config.log_level),
            stderr=None,
            env={**inherited, **environment},
        )

    def hear(self, on_frame: OnFrame) -> None:
        """For a child that was made without `on_frame`. Its frames have waited until now."""
        self._on_frame = on_frame
        self.pipe_data_received(1, b"")

    @property
    def pid(self) -> int:
        """The process's id."""
        return self._transport.get_pid()

    def send(self, message: dict[str, Any], blob: bytes = b"") -> None:
        """Queue a frame. One for a process that has ended is dropped."""
        pipe = cast("asyncio.WriteTransport", self._transport.get_pipe_transport(0))
        if not pipe.is_closing():
            pipe.write(wire.encode(message, blob))

    async def kill(self) -> int:
        """End the process, even a frozen one, and return its exit status. Children keep nothing of value."""
        if not self.ended.done():
            with contextlib.suppress(ProcessLookupError):
                self._transport.kill()
        return await asyncio.shield(self.ended)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.SubprocessTransport", transport)

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        self._buffer += cast("bytes", data)
        if self._on_frame is not None:
            for message, blob in wire.take_frames(self._buffer):
                self._on_frame(message, blob)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport.close()
        if not self.ended.done():
            self.ended.set_result(self._transport.get_returncode() or 0)
