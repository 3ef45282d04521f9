"""Where long work runs: in processes on this machine, or on a Dask cluster."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

Result = TypeVar("Result")


class Workers(Protocol):
    """A task is a module's own function. It takes all that it needs as arguments, and shares no files."""

    def submit(self, task: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Queue a task. If it ends its process, it alone fails, with a `NervelaneError`."""

    def width(self) -> int:
        """How many tasks can run at once just now."""

    def close(self) -> None:
        """Drop the tasks that aren't done."""
