"""Worker processes. They start when there is work, and end when there has been none for a while."""

import asyncio
from collections.abc import Callable
from typing import Any

from nervelane.pipelines.live.wire import Frame
from nervelane.service.background import in_background
from nervelane.service.config import Config
from nervelane.service.errors import RefusalError, UnavailableError
from nervelane.service.processes.child import Child

_IDLE_S = 120.0

OnProgress = Callable[[float, str], None]


class _Worker:
    def __init__(self) -> None:
        self.child = Child(self._on_frame)
        self.retirement: asyncio.TimerHandle | None = None

    async def do(self, order: dict[str, Any], blob: bytes, on_progress: OnProgress) -> Frame:
        self._on_progress = on_progress
        self._answer: asyncio.Future[Frame] = asyncio.get_running_loop().create_future()
        self.child.send(order, blob)
        endings: list[asyncio.Future[Any]] = [self._answer, self.child.ended]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        if not self._answer.done():
            raise UnavailableError(
                f"The job's process ended with status {self.child.ended.result()}. "
                "It may have run out of memory. Other jobs and the pipelines go on."
            )
        answer, blob = self._answer.result()
        if answer["event"] == "failed":
            raise RefusalError(answer["problem"])
        return answer["result"], blob

    def _on_frame(self, event: dict[str, Any], blob: bytes) -> None:
        if event["event"] == "progress":
            self._on_progress(event["progress"], event["step"])
        else:
            self._answer.set_result((event, blob))


class Pool:
    """At most `workers` orders run at once, by default `job_workers`. The others wait their turn."""

    def __init__(self, config: Config, workers: int | None = None, role: str = "worker") -> None:
        self.config, self._role = config, role
        self._turns = asyncio.Semaphore(workers or config.job_workers)
        self._idle: list[_Worker] = []

    async def run(self, order: dict[str, Any], blob: bytes, on_progress: OnProgress) -> Frame:
        """Have a worker carry out an order. Cancelling the call ends the worker."""
        async with self._turns:
            on_progress(0.0, "starting")
            worker = await self._take()
            try:
                result = await worker.do(order, blob, on_progress)
            except BaseException:
                # After a failure too, since a CUDA fault leaves a process unusable.
                await worker.child.kill()
                raise
            worker.retirement = asyncio.get_running_loop().call_later(_IDLE_S, self._retire, worker)
            self._idle.append(worker)
            return result

    async def close(self) -> None:
        """End the idle workers."""
        for worker in self._idle:
            await worker.child.kill()

    async def _take(self) -> _Worker:
        while self._idle:
            worker = self._idle.pop()
            if worker.retirement is not None:
                worker.retirement.cancel()
            if not worker.child.ended.done():
                return worker
        worker = _Worker()
        await worker.child.start(self._role, self.config.backend, self.config, {})
        return worker

    def _retire(self, worker: _Worker) -> None:
        self._idle.remove(worker)
        in_background(worker.child.kill())
