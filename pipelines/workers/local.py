"""Worker processes on this machine: one for each GPU, or for each core."""

import os
import queue
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from typing import Any

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.workers import Result

_THREAD_LIMITS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


def only_gpu(device: int) -> dict[str, str]:
    """The environment in which a child sees one GPU, counted among those that this process sees."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return {"CUDA_VISIBLE_DEVICES": str(device)}
    return {"CUDA_VISIBLE_DEVICES": "".join(visible.split(",")[device : device + 1])}


class LocalWorkers:
    """See `Workers`. Each process is a pool of its own, so that a crash breaks no other's task.

    The pools are joblib's, since the standard library's would run the user's script again in each process.
    """

    def __init__(self, backend: str, count: int | None, most_tasks: int) -> None:
        from joblib import cpu_count

        hardware, cores = get_backend(backend), int(cpu_count())
        on_gpus = hardware.name == "cuda"
        self._count = min(count or (hardware.devices() if on_gpus else cores), max(most_tasks, 1))
        limits = dict.fromkeys(_THREAD_LIMITS, str(max(cores // self._count, 1)))
        self._environments = [
            limits | (only_gpu(worker % hardware.devices()) if on_gpus else {})
            for worker in range(self._count)
        ]
        self._pools: dict[int, Any] = {}
        self._free: queue.LifoQueue[int] = queue.LifoQueue()
        for worker in reversed(range(self._count)):
            self._free.put(worker)
        self._threads = ThreadPoolExecutor(self._count)
        self._lock, self._closed = threading.Lock(), False

    def submit(self, task: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return self._threads.submit(self._run, task, arguments)

    def width(self) -> int:
        return self._count

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._closed = True
            for pool in self._pools.values():
                pool.shutdown(kill_workers=True)

    def _run(self, task: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        from joblib.externals.loky import ProcessPoolExecutor

        worker = self._free.get()
        try:
            with self._lock:
                if self._closed:
                    raise NervelaneError("The work was stopped.")
                if worker not in self._pools:
                    self._pools[worker] = ProcessPoolExecutor(
                        1, initializer=_end_with, initargs=(os.getpid(),), env=self._environments[worker]
                    )
                running: Future[Result] = self._pools[worker].submit(task, *arguments)
            return running.result()
        except BrokenExecutor:
            with self._lock:
                del self._pools[worker]
            raise NervelaneError(
                "Its process ended. It may have run out of memory: try fewer --workers."
            ) from None
        finally:
            self._free.put(worker)


def _end_with(parent: int) -> None:
    """A worker whose parent was killed would wait for its next task for ever. Ctrl-C is the parent's."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
