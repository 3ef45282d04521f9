"""A private service with streams, pipelines and subscribers, to take the time from LSL to websocket."""

import asyncio
import contextlib
import gc
import queue
import tempfile
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import httpx
import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.lsl import library
from nervelane.pipelines.models.file import to_bytes
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.workers.local import LocalWorkers
from nervelane.pipelines.workers.process import tell
from nervelane.service.app.server import Server, loop_factory
from nervelane.service.cli.bench.traffic import Delivery, Sender, TimedSubscriber
from nervelane.service.cli.remote import Remote
from nervelane.service.common import logs
from nervelane.service.common.config import Config

MOST_PIPELINES = 256
_REPLY_S = 300.0
"""A model's first pipeline may have kernels to compile."""
_AT_ONCE = 32
"""Pipelines that are created together, so that several engines load their models."""
_POLL_S = 0.05
_LAST_WORDS_S = 3.0
_STRAGGLERS_S = 0.15

_Result = TypeVar("_Result")


class Traffic:
    """A thread for the senders and the listeners. The caller should only wait while it measures."""

    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=loop_factory())
        self._loop = self._runner.get_loop()
        self._thread = threading.Thread(target=self._run, name="traffic", daemon=True)
        self._thread.start()

    def begin(self, work: Coroutine[Any, Any, _Result]) -> Future[_Result]:
        """Run `work` on the thread."""
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def close(self) -> None:
        """Cancel all work, and wait for its end."""
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def _run(self) -> None:
        with self._runner:
            self._loop.run_forever()


def decoding(listeners: Sequence[TimedSubscriber], patience_s: float) -> bool:
    """Wait until each has had a new decision. False if that takes too long."""
    end, waiting = time.monotonic() + patience_s, list(listeners)
    for listener in listeners:
        listener.heard = []
    while waiting and time.monotonic() < end:
        time.sleep(_POLL_S)
        waiting = [listener for listener in waiting if not listener.is_decoding()]
    return not waiting


def measured(listeners: Sequence[TimedSubscriber], wait: Callable[[], object]) -> Delivery:
    """What the listeners get of the decisions that are due until `wait` returns."""
    gc.disable()  # This process's own collections would count as latency.
    try:
        for listener in listeners:
            listener.heard = []
        start = library.now() + _POLL_S
        time.sleep(_POLL_S)
        wait()
        stop = library.now()
        time.sleep(_STRAGGLERS_S)
    finally:
        gc.enable()
    return Delivery.joined([listener.tally(start, stop) for listener in listeners])


class Rig:
    """Pipeline n is called `bench<first + n>`, and has a subscriber. Those beyond `streams` share one."""

    def __init__(
        self,
        traffic: Traffic,
        service: Remote,
        model: Model,
        noise: NDArray[np.float32],
        streams: int,
        first: int = 0,
    ) -> None:
        self.traffic, self.service, self._model, self._streams = traffic, service, model, streams
        self.listeners: list[TimedSubscriber] = []
        self._listening: list[Future[None]] = []
        self._noise, self._senders, self._first = noise, list[Sender](), first
        self._phases = np.random.default_rng(first).random(streams)  # Amplifiers aren't in step.

    def sender(self, number: int) -> Sender:
        """The stream of a pipeline."""
        while len(self._senders) <= number % self._streams:
            self._senders.append(Sender(self._model, self._noise, self._phases[len(self._senders)]))
            self.traffic.begin(self._senders[-1].send())
        return self._senders[number % self._streams]

    def socket_url(self, number: int, route: str = "decisions") -> str:
        """Of a pipeline."""
        return str(self.service.http.base_url.copy_with(scheme="ws", path=f"/v1{self._path(number)}/{route}"))

    def resize(self, count: int, **settings: Any) -> None:
        """Add pipelines with these settings, or remove some, until there are `count`."""
        while len(self.listeners) > count:
            self.listeners.pop()
            self._listening.pop().cancel()
            self.service.call("DELETE", self._path(len(self.listeners)))
        senders = {number: self.sender(number) for number in range(len(self.listeners), count)}

        def create(number: int) -> None:
            body = {**senders[number].settings, "model": "bench", "allow_no_rest": True, **settings}
            self.service.call("PUT", self._path(number), json=body)

        with ThreadPoolExecutor(_AT_ONCE) as threads:
            list(threads.map(create, senders))
        for number, sender in senders.items():
            self.listeners.append(TimedSubscriber(self.socket_url(number), sender))
            self._listening.append(self.traffic.begin(self.listeners[-1].listen()))

    def problem(self) -> str | None:
        """What keeps the first pipeline from its stream."""
        found: str | None = self.service.call("GET", self._path(0))["problem"]
        return found

    def _path(self, number: int) -> str:
        return f"/pipelines/bench{self._first + number}"


@contextlib.contextmanager
def rig(model: Model, noise: NDArray[np.float32], backend: str, streams: int) -> Iterator[Rig]:
    """The service has a free port and a temporary folder, and ends with this process."""
    library.pylsl()
    steps: queue.SimpleQueue[str] = queue.SimpleQueue()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nervelane-bench-")))
        traffic = stack.enter_context(contextlib.closing(Traffic()))
        # It ends before its streams.
        host = stack.enter_context(contextlib.closing(LocalWorkers([{}], "bench")))
        serving = host.submit(
            _serve, folder, backend, progress=lambda share, url: steps.put(url) if share else None
        )
        serving.add_done_callback(lambda _: steps.put(""))
        if not (url := steps.get()):
            raise _failure(serving.exception())
        http = stack.enter_context(httpx.Client(base_url=url, timeout=_REPLY_S, trust_env=False))
        try:
            while not http.get("/readyz").is_success:  # If the engine fails, the service ends.
                time.sleep(_POLL_S)
            Remote(http).call("PUT", "/models/bench", content=to_bytes(model))
            yield Rig(traffic, Remote(http), model, noise, streams)
        except httpx.HTTPError as error:
            with contextlib.suppress(TimeoutError):
                raise _failure(serving.exception(_LAST_WORDS_S) or error) from None
            raise _failure(error) from None


def _serve(folder: Path, backend: Any) -> None:
    """In a worker: a service which no setting of the user's service reaches. It tells its address."""
    config = Config.model_construct(
        port=0, backend=backend, data_dir=folder, log_level="error", max_pipelines=2 * MOST_PIPELINES
    )
    with logs.configured(config.log_format, config.log_level):
        server = Server(config)
        tell(1.0, server.url)
        server.run()


def _failure(problem: BaseException | None) -> NervelaneError:
    return NervelaneError(f"The service that was started for timing failed. {problem}")
