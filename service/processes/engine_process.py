"""An engine's process, as pipes on the event loop. It imports little, so that the engine can start first."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Self, cast

from nervelane.pipelines.common import children
from nervelane.service.common.config import Config

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class EngineProcess(asyncio.SubprocessProtocol):
    """What it writes is handled as it is read, with no task or thread between."""

    def __init__(self) -> None:
        self._take: Callable[[bytes], bytes] = lambda received: received
        self._unread = b""
        self._transport: asyncio.SubprocessTransport
        self.ended: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        """Gives the exit status, once all that it wrote has been handled."""

    @classmethod
    async def start(cls, device: int, backend: str, config: Config) -> Self:
        """A new process, whose output waits until `hear`."""
        arguments = ("engine", backend, config.log_format, config.log_level)
        _, process = await asyncio.get_running_loop().subprocess_exec(
            cls,
            *children.command("nervelane.service.processes", *arguments),
            stderr=None,
            env=children.environment(_ONE_THREAD | children.only_gpu(device)),
        )
        return process

    def hear(self, take: Callable[[bytes], bytes]) -> None:
        """Pass on its output, from the start. What `take` returns comes again, with what follows it."""
        self._take = take
        self.pipe_data_received(1, b"")

    @property
    def pid(self) -> int:
        """The process's id."""
        return self._transport.get_pid()

    def send(self, line: bytes) -> None:
        """Queue a line. One for a process that has ended is dropped."""
        pipe = cast("asyncio.WriteTransport", self._transport.get_pipe_transport(0))
        if not pipe.is_closing():
            pipe.write(line + b"\n")

    async def kill(self) -> int:
        """End the process, even a frozen one, and return its exit status."""
        if not self.ended.done():
            with contextlib.suppress(ProcessLookupError):
                self._transport.kill()
        return await asyncio.shield(self.ended)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.SubprocessTransport", transport)

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        self._unread = self._take(self._unread + cast("bytes", data))

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport.close()
        if not self.ended.done():
            self.ended.set_result(self._transport.get_returncode() or 0)
