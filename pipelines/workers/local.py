"""Worker processes on this machine, for studies and for the service alike."""

import contextlib
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, Self

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common import children
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.workers import Result

_THREAD_LIMITS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
_IDLE_S = 120.0


class WorkerEndedError(NervelaneError):
    """A task's process ended under it."""


class InPlace:
    """See `Workers`. Each task is done as it is submitted, by a process that is a worker itself."""

    def submit(self, task: Callable[..., Result], *arguments: Any) -> Future[Result]:
        future = Future[Result]()
        try:
            future.set_result(task(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def width(self) -> int:
        return 1

    def close(self) -> None:
        pass


class _Worker:
    """One process at a time. It starts when there is work, and ends when there has been none for a while."""

    def __init__(self, name: str, environment: Mapping[str, str], setup: object) -> None:
        self._name, self._environment, self._setup = name, environment, setup
        self.process: subprocess.Popen[bytes] | None = None
        self.retirement: threading.Timer | None = None

    def start(self) -> None:
        if self.retirement is not None:
            self.retirement.cancel()
        if self.process is None or self.process.poll() is not None:
            command = children.command("nervelane.pipelines.workers", self._name)
            environment, pipe = children.environment(self._environment), subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment)
            self._greeting = pickle.dumps(sys.path) + pickle.dumps(self._setup)

    def run(self, order: bytes, progress: Progress) -> Any:
        process, greeting, self._greeting = self.process, self._greeting, b""
        assert process is not None and process.stdin is not None and process.stdout is not None
        try:
            process.stdin.write(greeting + pickle.dumps(order))
            process.stdin.flush()
            while (news := pickle.load(process.stdout))[0] == "progress":
                progress(*news[1])
        except (OSError, EOFError, pickle.UnpicklingError):
            process.kill()
            raise WorkerEndedError(
                f"Its process ended with status {process.wait()}. It may have run out of memory."
            ) from None
        if news[0] == "failed":
            raise NervelaneError(news[1])
        return news[1]

    def end(self) -> None:
        """It keeps nothing of value, so it is killed, even if frozen."""
        if self.process is not None:
            self.process.kill()
            self.process.wait()


class LocalWorkers:
    """See `Workers`. Each task has a process to itself, so that its crash or its end breaks no other.

    The standard library's pools can't end one task, and would run the user's script again in each process.
    """

    def __init__(
        self,
        environments: Sequence[Mapping[str, str]],
        name: str = "worker",
        setup: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext,
    ) -> None:
        """A worker for each environment. It works inside `setup()`, and has `name` in its command."""
        self._workers = [_Worker(name, environment, setup) for environment in environments]
        self._free = self._workers[::-1]
        self._tasks: dict[Future[Any], _Worker | None] = {}
        """Those that are still wanted, each with its worker once it runs."""
        self._threads, self._lock = ThreadPoolExecutor(len(environments), name), threading.Lock()

    @classmethod
    def filling(cls, backend: str, count: int | None, most_tasks: int) -> Self:
        """By default one for each GPU, or for each core."""
        from joblib import cpu_count

        hardware, cores = get_backend(backend), int(cpu_count())
        gpus = hardware.devices() if hardware.name == "cuda" else 0
        count = min(count or gpus or cores, max(most_tasks, 1))
        limits = dict.fromkeys(_THREAD_LIMITS, str(max(cores // count, 1)))
        return cls([limits | (children.only_gpu(each % gpus) if gpus else {}) for each in range(count)])

    def submit(
        self, task: Callable[..., Result], *arguments: Any, progress: Progress = silent
    ) -> Future[Result]:
        """`progress` is called on another thread, when the task starts or calls `process.tell`."""
        future = Future[Result]()
        self._tasks[future] = None
        self._threads.submit(self._run, future, (task, arguments), progress)
        return future

    def stop(self, future: Future[Any]) -> None:
        """Drop a task, and kill its process if it runs. The future is done soon after."""
        future.cancel()
        with self._lock:
            if (worker := self._tasks.pop(future, None)) and worker.process is not None:
                worker.process.kill()

    def width(self) -> int:
        return len(self._workers)

    def close(self) -> None:
        for future in list(self._tasks):
            self.stop(future)
        self._threads.shutdown(wait=False)
        for worker in self._workers:
            worker.end()

    def _run(self, future: Future[Any], order: object, progress: Progress) -> None:
        with self._lock:
            if not future.set_running_or_notify_cancel():
                return
            worker = self._tasks[future] = self._free.pop()
        try:
            worker.start()
            if future not in self._tasks:
                worker.end()  # It was stopped before it had a process.
            progress(0.0, "starting")
            future.set_result(worker.run(pickle.dumps(order), progress))
        except Exception as error:
            future.set_exception(error)
        with self._lock:
            is_stopped = self._tasks.pop(future, None) is None
        if is_stopped:
            worker.end()  # It may have been killed just as it answered.
        worker.retirement = threading.Timer(_IDLE_S, self._retire, [worker])
        worker.retirement.daemon = True
        worker.retirement.start()
        self._free.append(worker)

    def _retire(self, worker: _Worker) -> None:
        with self._lock:
            if worker in self._free:
                worker.end()
