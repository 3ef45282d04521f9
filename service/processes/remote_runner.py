"""The service's end of one runner, which reads one pipeline's stream in an engine."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from typing import Any

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.engine import protocol
from nervelane.service.common.errors import UnavailableError
from nervelane.service.processes.supervisor import Supervisor

_STATUS_S = 0.5
_keys = itertools.count()


class RemoteRunner:
    """Its events wait from before its start until `listen`, since the first may come before the reply."""

    def __init__(self, engine: Supervisor) -> None:
        self.engine, self._key = engine, next(_keys)
        self._early: list[protocol.RunnerEvent] = []
        engine.listeners[self._key] = self._early.append
        self.status = protocol.RunnerStatus()
        """The last that the engine gave."""
        self._refreshing: asyncio.Task[None] | None = None

    @classmethod
    async def start(cls, engine: Supervisor, command: protocol.Start) -> "RemoteRunner":
        """A runner that has started. If this raises, none is left, even where the engine starts it late."""
        runner = cls(engine)
        try:
            await runner.ask(command)
        except BaseException:
            runner.tell(protocol.Stop())
            engine.listeners.pop(runner._key, None)
            raise
        return runner

    @property
    def is_alive(self) -> bool:
        """False once it was stopped, or its engine's process has ended."""
        return self._key in self.engine.listeners

    def listen(self, listener: Callable[[protocol.RunnerEvent], None]) -> None:
        """Pass on its events, from the first."""
        self.engine.listeners[self._key] = listener
        for event in self._early:
            listener(event)
        self._early = []

    def tell(self, command: protocol.Command[Any]) -> None:
        """Send a command without waiting."""
        if self.is_alive:
            self.engine.tell(self._key, command)

    async def ask(self, command: protocol.Command[protocol.Result]) -> protocol.Result:
        """Send a command, and return its result."""
        if not self.is_alive:
            raise UnavailableError("The engine is restarting.")
        return await self.engine.request(self._key, command)

    def refresh(self) -> "asyncio.Task[None]":
        """Bring `status` up to date. Callers share one request, so that no flood reaches the engine."""
        if self._refreshing is None or self._refreshing.done():
            self._refreshing = asyncio.create_task(self._refresh())
        return self._refreshing

    def stop(self) -> "asyncio.Task[str | None]":
        """No more events come. The task gives what kept its recording, if it had one, from being complete."""
        was_alive = self.engine.listeners.pop(self._key, None) is not None
        return asyncio.create_task(self._stop(was_alive))

    async def _refresh(self) -> None:
        with contextlib.suppress(NervelaneError):
            if self.is_alive:
                self.status = await self.engine.request(self._key, protocol.GetStatus(), _STATUS_S)

    async def _stop(self, was_alive: bool) -> str | None:
        with contextlib.suppress(NervelaneError):
            if was_alive:
                return await self.engine.request(self._key, protocol.Stop())
        return "The recording ended early: its engine stopped. What was written is kept."
