"""The workers of a Dask cluster. Its scheduler runs a lost worker's task again on another."""

import logging
import secrets
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from importlib.metadata import version
from typing import Any

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common.progress import Progress
from nervelane.pipelines.workers import Result

log = logging.getLogger(__name__)

_TOPIC = "nervelane-progress"
_CONNECT_S = 10


def require_dask() -> None:
    """Raise a clear error if Dask isn't installed. It isn't imported."""
    from importlib.util import find_spec

    if find_spec("distributed") is None:
        raise NervelaneError("--scheduler needs Dask. Install Nervelane with the extra dask.")


class Cluster:
    """See `Workers`. Arguments travel inside their task, so no worker ever holds the only copy."""

    def __init__(self, address: str) -> None:
        require_dask()
        import dask
        from distributed import Client
        from distributed.comm import resolve_address

        self._address = address
        try:
            resolve_address(address)  # A client that fails at this takes 20 s to go away.
            self._client = Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise NervelaneError(
                f'No Dask scheduler answers at "{address}" ({error}). '
                "Start one with `dask scheduler`, and give its address, such as tcp://127.0.0.1:8786."
            ) from None
        self._quiet = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        self._executor = self._client.get_executor(pure=False)
        self._had_workers = True
        self.width()

    def submit(self, task: Callable[..., Result], *arguments: Any) -> Future[Result]:
        from distributed import KilledWorker

        explained: Future[Result] = Future()

        def relay(done: Future[Result]) -> None:
            try:
                explained.set_result(done.result())
            except KilledWorker:
                problem = "It ended each Dask worker that tried it. It may need more memory than they have."
                explained.set_exception(NervelaneError(problem))
            except CancelledError:
                explained.set_exception(self._lost())
            except Exception as error:
                explained.set_exception(error)

        if self._client.status != "running":
            raise self._lost()
        # Inside an object, Dask takes no tuple among the arguments for a task, and no string for a key.
        self._executor.submit(_Task(task, arguments, version("nervelane"))).add_done_callback(relay)
        return explained

    def width(self) -> int:
        try:
            threads = int(sum(self._client.nthreads().values()))
        except (OSError, AttributeError):
            raise self._lost() from None
        if self._had_workers and not threads:
            log.warning("The scheduler at %s has no workers. The work waits for one to join.", self._address)
        self._had_workers = threads > 0
        return max(threads, 1)

    def listen(self, on_progress: Progress) -> str:
        """A name under which a task can `tell` its progress."""
        name = secrets.token_hex(8)

        def on_event(event: tuple[float, dict[str, Any]]) -> None:
            if (message := event[1])["to"] == name:
                on_progress(message["share"], message["step"])

        self._client.subscribe_topic(_TOPIC, on_event)
        return name

    def close(self) -> None:
        self._client.close()
        self._quiet.__exit__(None, None, None)

    def _lost(self) -> NervelaneError:
        # The client would log tracebacks of its own closing.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        return NervelaneError(
            f"The Dask scheduler at {self._address} has gone, or dropped the work. Start it again."
        )


def tell(name: str, share: float, step: str) -> None:
    """From inside a task. It raises once nobody wants the task, since Dask can't stop one that has begun."""
    from distributed import get_worker

    worker = get_worker()
    if worker.state.tasks[worker.get_current_task()].state == "cancelled":
        raise NervelaneError("The work was cancelled.")
    worker.log_event(_TOPIC, {"to": name, "share": float(share), "step": step})


class _Task:
    def __init__(self, task: Callable[..., Any], arguments: tuple[Any, ...], sender_version: str) -> None:
        self.__name__ = task.__name__  # Dask names the task after it.
        self._task, self._arguments, self._version = task, arguments, sender_version

    def __call__(self) -> Any:
        if (own := version("nervelane")) != self._version:
            raise NervelaneError(
                f"A Dask worker has Nervelane {own}, and this machine has {self._version}. "
                "Install the same on all."
            )
        return self._task(*self._arguments)
