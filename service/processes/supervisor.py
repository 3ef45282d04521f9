"""Keeps one engine process alive, and carries commands to it."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable
from typing import Any, Protocol

from nervelane.pipelines.workers.local import only_gpu
from nervelane.service.common.config import Config
from nervelane.service.common.errors import ConflictError, NoAnswerError, UnavailableError
from nervelane.service.processes.engine_process import Child

log = logging.getLogger(__name__)

_CHECK_S = 0.25
_START_S = 300.0
"""A first start compiles every kernel."""
_REPLY_S = 120.0
_BACK_OFF_S = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_HEALTHY_S = 10.0
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Listener(Protocol):
    """Who hears from an engine."""

    def engine_ready(self, device: int) -> None:
        """A new process is ready, with no pipelines."""

    def engine_lost(self, device: int, problem: str) -> None:
        """The process has ended, and its pipelines with it."""


async def start_engine(device: int, backend: str, config: Config) -> Child:
    """A new engine process, which nobody hears yet."""
    child = Child()
    await child.start("engine", backend, config, {**_ONE_THREAD, **only_gpu(device)})
    return child


class Supervisor:
    """Restarts an engine that dies or stops pulsing, ever more slowly while it keeps failing."""

    def __init__(
        self, device: int, backend: str, config: Config, listener: Listener, started: Child | None = None
    ) -> None:
        self.device, self._config, self._listener = device, config, listener
        self.backend = backend
        """Once known, it stays: an engine that lost its GPU must not come back on the CPU."""
        self.is_ready = False
        self.has_been_ready = False
        self.restarts = 0
        self.problem = "The engine is starting."
        self._child = started
        self._failure: str | None = None
        self._silent_checks = 0
        self._ids = itertools.count()
        self._replies: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self.listeners: dict[int, Callable[[dict[str, Any]], None]] = {}
        """Who gets each runner's events, by its key. A new process starts with none."""
        self._attempt_ended = asyncio.Event()
        self._task = asyncio.create_task(self._supervise())

    async def ready(self) -> None:
        """Wait for the start that is under way. Raises `UnavailableError` if it fails."""
        if not self.is_ready:
            await self._attempt_ended.wait()
        if not self.is_ready:
            raise UnavailableError(self.problem)

    async def request(self, command: dict[str, Any], timeout_s: float = _REPLY_S) -> Any:
        """Send a command, and return its result."""
        reply = self._replies[number := self.tell(command)] = asyncio.get_running_loop().create_future()
        try:
            if not self.is_ready:
                raise UnavailableError(self.problem)
            answer = await asyncio.wait_for(reply, timeout_s)
        except TimeoutError:
            raise NoAnswerError("The engine doesn't answer.") from None
        finally:
            del self._replies[number]
        if "refused" in answer:
            raise ConflictError(answer["refused"])
        if "failed" in answer:
            raise UnavailableError(answer["failed"])
        return answer["result"]

    def tell(self, command: dict[str, Any]) -> int:
        """Send a command without waiting. Commands are carried out in order."""
        number = next(self._ids)
        if self.is_ready and self._child is not None:
            self._child.send({**command, "id": number})
        return number

    def describe(self) -> dict[str, Any]:
        """The engine's status."""
        return {
            "device": self.device,
            "backend": self.backend,
            "ready": self.is_ready,
            "pid": self._child.pid if self._child else None,
            "restarts": self.restarts,
            "problem": None if self.is_ready else self.problem,
        }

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
            self._listener.engine_lost(self.device, self.problem)
            failures = 0 if time.monotonic() - started > _HEALTHY_S else failures + 1
            await asyncio.sleep(_BACK_OFF_S[min(failures, len(_BACK_OFF_S) - 1)])
            self.restarts += 1

    async def _run_once(self) -> str:
        child = self._child or await start_engine(self.device, self.backend, self._config)
        self._child, self._silent_checks = child, 0
        try:
            child.hear(self._on_frame)
            # Counting checks, and not seconds, keeps a pause of the service from being blamed on the engine.
            while self._silent_checks * _CHECK_S < (
                self._config.engine_timeout_s if self.is_ready else _START_S
            ):
                if (await asyncio.wait([child.ended], timeout=_CHECK_S))[0]:
                    return f"ended with status {child.ended.result()}"
                self._silent_checks += 1
            return "stopped answering"
        finally:
            self.is_ready, self._child = False, None
            await child.kill()

    def _on_frame(self, event: dict[str, Any], _: bytes) -> None:
        self._silent_checks = 0
        match event["event"]:
            case "pulse":
                pass
            case "reply":
                if (reply := self._replies.get(event["id"])) and not reply.done():
                    reply.set_result(event)
            case "ready":
                self.backend, self.has_been_ready = event["backend"], True
                log.info(
                    "The engine is ready on the back end %s", self.backend, extra={"device": self.device}
                )
                self._end_attempt(ready=True)
                self._listener.engine_ready(self.device)
            case "failed":
                self._failure = event["problem"]
            case _:
                if (listener := self.listeners.get(event["key"])) is not None:
                    listener(event)

    def _end_attempt(self, *, ready: bool) -> None:
        self.is_ready = ready
        self.listeners.clear()
        self._attempt_ended.set()
        self._attempt_ended = asyncio.Event()
        for reply in self._replies.values():
            if not reply.done():
                reply.set_result({"failed": self.problem})
