"""Keeps one engine process alive, and carries commands to it."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable
from typing import Any, Protocol, assert_never, cast

from nervelane.pipelines.engine import protocol, wire
from nervelane.service.common.config import Config
from nervelane.service.common.errors import ConflictError, NoAnswerError, UnavailableError
from nervelane.service.common.replies import Reply
from nervelane.service.processes.engine_process import EngineProcess

log = logging.getLogger(__name__)

_CHECK_S = 0.25
_START_S = 300.0
"""A first start on a GPU compiles the usual kernels."""
_REPLY_S = 120.0
_BACK_OFF_S = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_HEALTHY_S = 10.0


class EngineStatus(Reply):
    """A process that runs pipelines on one device."""

    device: int
    backend: str
    ready: bool
    pid: int | None
    restarts: int
    problem: str | None
    pipelines: list[str]


class EngineListener(Protocol):
    """Who hears from an engine."""

    def engine_ready(self) -> None:
        """A new process is ready, with no pipelines."""

    def engine_lost(self, engine: "Supervisor") -> None:
        """The process has ended, and its pipelines with it."""


class Supervisor:
    """Restarts an engine that dies or stops pulsing, ever more slowly while it keeps failing."""

    def __init__(
        self,
        device: int,
        backend: str,
        config: Config,
        listener: EngineListener,
        started: EngineProcess | None = None,
    ) -> None:
        self.device, self._config, self._listener = device, config, listener
        self.backend = backend
        """Once known, it stays: an engine that lost its GPU must not come back on the CPU."""
        self.is_ready = False
        self.has_been_ready = False
        self.restarts = 0
        self.problem = "The engine is starting."
        self._process = started
        self._failure: str | None = None
        self._silent_checks = 0
        self._ids = itertools.count()
        self._replies: dict[int, asyncio.Future[protocol.Reply]] = {}
        self.listeners: dict[int, Callable[[protocol.RunnerEvent], None]] = {}
        """Who gets each runner's events, by its key. A new process starts with none."""
        self._attempt_ended = asyncio.Event()
        self._task = asyncio.create_task(self._supervise())

    async def ready(self) -> None:
        """Wait for the start that is under way. Raises `UnavailableError` if it fails."""
        if not self.is_ready:
            await self._attempt_ended.wait()
        if not self.is_ready:
            raise UnavailableError(self.problem)

    async def request(
        self, key: int, command: protocol.Command[protocol.Result], timeout_s: float = _REPLY_S
    ) -> protocol.Result:
        """Send a command, and return its result."""
        number, reply = self.tell(key, command), asyncio.Future[protocol.Reply]()
        self._replies[number] = reply
        try:
            if not self.is_ready:
                raise UnavailableError(self.problem)
            answer = await asyncio.wait_for(reply, timeout_s)
        except TimeoutError:
            raise NoAnswerError("The engine doesn't answer.") from None
        finally:
            del self._replies[number]
        match answer:
            case protocol.Done(result):
                return cast("protocol.Result", result)
            case protocol.Refused(problem):
                raise ConflictError(problem)
            case protocol.Failed(problem):
                raise UnavailableError(problem)

    def tell(self, key: int, command: protocol.Command[Any]) -> int:
        """Send a command without waiting. Commands are carried out in order."""
        number = next(self._ids)
        if self.is_ready and self._process is not None:
            self._process.send(wire.REQUESTS.serializer.to_json((number, key, command)))
        return number

    def describe(self, pipelines: list[str]) -> EngineStatus:
        """As it is now."""
        return EngineStatus(
            device=self.device,
            backend=self.backend,
            ready=self.is_ready,
            pid=self._process.pid if self._process else None,
            restarts=self.restarts,
            problem=None if self.is_ready else self.problem,
            pipelines=pipelines,
        )

    async def close(self) -> None:
        """End the engine for good."""
        self._task.cancel()
        await asyncio.wait([self._task])
        self._end_attempt(ready=False)

    async def _supervise(self) -> None:
        failures = 0
        while True:
            started = time.monotonic()
            self._failure = None
            try:
                ending = await self._run_once()
            except OSError as error:
                ending = f"could not be started ({error})"
            self.problem = self._failure or f"The engine {ending}, and is restarting."
            if self.has_been_ready or not self._failure:
                log.error("%s", self.problem, extra={"device": self.device})
            self._end_attempt(ready=False)
            self._listener.engine_lost(self)
            failures = 0 if time.monotonic() - started > _HEALTHY_S else failures + 1
            await asyncio.sleep(_BACK_OFF_S[min(failures, len(_BACK_OFF_S) - 1)])
            self.restarts += 1

    async def _run_once(self) -> str:
        process = self._process or await EngineProcess.start(self.device, self.backend, self._config)
        self._process, self._silent_checks = process, 0
        try:
            process.hear(self._take)
            # Counting checks, and not seconds, keeps a pause of the service from being blamed on the engine.
            while self._silent_checks * _CHECK_S < (
                self._config.engine_timeout_s if self.is_ready else _START_S
            ):
                if (await asyncio.wait([process.ended], timeout=_CHECK_S))[0]:
                    return f"ended with status {process.ended.result()}"
                self._silent_checks += 1
            return "stopped answering"
        finally:
            self.is_ready, self._process = False, None
            await process.kill()

    def _take(self, received: bytes) -> bytes:
        notices, rest = wire.unpacked(received)
        for number, event in notices:
            self._silent_checks = 0
            try:
                self._hear(number, event)
            except Exception:  # The notices that follow are of other pipelines.
                log.exception("An engine's event could not be handled")
        return rest

    def _hear(self, number: int, event: protocol.Event) -> None:
        if isinstance(event, protocol.RunnerEvent):
            if (listener := self.listeners.get(number)) is not None:
                listener(event)
            return
        match event:
            case protocol.Pulse():
                pass
            case protocol.Done() | protocol.Refused() | protocol.Failed():
                if (reply := self._replies.get(number)) and not reply.done():
                    reply.set_result(event)
            case protocol.Ready(backend):
                self.backend, self.has_been_ready = backend, True
                log.info("The engine is ready on the back end %s", backend, extra={"device": self.device})
                self._end_attempt(ready=True)
                self._listener.engine_ready()
            case protocol.CannotStart(problem):
                self._failure = problem
            case _:
                assert_never(event)

    def _end_attempt(self, *, ready: bool) -> None:
        self.is_ready = ready
        self.listeners.clear()
        self._attempt_ended.set()
        self._attempt_ended = asyncio.Event()
        for reply in self._replies.values():
            if not reply.done():
                reply.set_result(protocol.Failed(self.problem))
