"""Local workers, as the event loop uses them."""

import asyncio
import contextlib
import functools
from collections.abc import Callable
from typing import Literal, TypeVar, TypeVarTuple

from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.workers.local import LocalWorkers, WorkerEndedError
from nervelane.service.common.config import Config
from nervelane.service.common.errors import UnavailableError
from nervelane.service.processes.priority import making_way

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

_NICENESS = {"worker": 15, "helper": 5}


class ServiceWorkers:
    """Jobs have workers of their own, so that the short work of the `helper`s waits for none of them."""

    def __init__(self, config: Config, count: int, role: Literal["worker", "helper"]) -> None:
        self.backend = config.backend
        setup = functools.partial(making_way, _NICENESS[role], config.log_format, config.log_level)
        self._local = LocalWorkers([{}] * count, role, setup)

    async def run(
        self, task: Callable[[*Arguments], Result], *arguments: *Arguments, progress: Progress = silent
    ) -> Result:
        """Have a worker call a module's function. Cancelling this ends the worker.

        Arguments and results pass through the service, so large ones go by path. Raises `NervelaneError`.
        """
        loop = asyncio.get_running_loop()

        def on_loop(share: float, phase: str) -> None:
            loop.call_soon_threadsafe(progress, share, phase)

        running = self._local.submit(task, *arguments, progress=on_loop)
        done = asyncio.wrap_future(running)
        try:
            return await asyncio.shield(done)
        except WorkerEndedError as error:
            raise UnavailableError(f"The job failed. {error} Other jobs and the pipelines go on.") from None
        except asyncio.CancelledError:
            self._local.stop(running)
            with contextlib.suppress(Exception):
                await done  # It writes no file after this.
            raise

    async def close(self) -> None:
        """End them all."""
        await asyncio.to_thread(self._local.close)
