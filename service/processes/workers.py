"""Worker processes. They start when there is work, and end when there has been none for a while."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal

from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.engine.protocol import Frame
from nervelane.service.common.background import in_background
from nervelane.service.common.config import Config
from nervelane.service.common.errors import RefusalError, UnavailableError
from nervelane.service.processes.engine_process import Child
from nervelane.service.processes.worker import Call

_IDLE_S = 120.0


class _Worker:
    def __init__(self) -> None:
        self.child = Child(self._on_frame)
        self.retirement: asyncio.TimerHandle | None = None

    async def do(self, order: dict[str, Any], blob: bytes, on_progress: Progress) -> Frame:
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
        return self._answer.result()

    def _on_frame(self, event: dict[str, Any], blob: bytes) -> None:
        if event["event"] == "progress":
            self._on_progress(event["progress"], event["step"])
        else:
            self._answer.set_result((event, blob))


class Pool:
    """At most `workers` calls run at once. The others wait.

    Jobs have a pool of their own, so that the `helper` pool's short work waits for none of them.
    """

    def __init__(self, config: Config, workers: int, role: Literal["worker", "helper"]) -> None:
        self.config, self._role = config, role
        self._turns = asyncio.Semaphore(workers)
        self._idle: list[_Worker] = []

    async def run(
        self,
        function: Callable[[Call], Frame],
        arguments: dict[str, Any],
        blob: bytes = b"",
        on_progress: Progress = silent,
    ) -> Frame:
        """Have a worker call a module's function. Cancelling this ends the worker.

        Raises `RefusalError` if the function raises, and `UnavailableError` if the worker ends.
        """
        order = {"function": f"{function.__module__}:{function.__name__}", "arguments": arguments}
        async with self._turns:
            on_progress(0.0, "starting")
            worker = await self._take()
            try:
                answer, blob = await worker.do(order, blob, on_progress)
            except BaseException:
                await worker.child.kill()
                raise
            worker.retirement = asyncio.get_running_loop().call_later(_IDLE_S, self._retire, worker)
            self._idle.append(worker)
        if answer["event"] == "failed":
            raise RefusalError(answer["problem"])
        return answer["result"], blob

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
