"""A worker process: calls one function after another, below the priority of the live path."""

import logging
import pkgutil
from dataclasses import dataclass
from typing import Any

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common.progress import Progress
from nervelane.pipelines.engine.protocol import ParentLink

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Call:
    """What a worker's function gets. It returns JSON values and bytes. Large inputs are named by path."""

    arguments: dict[str, Any]
    blob: bytes
    backend: str
    progress: Progress


def run(link: ParentLink, backend: str) -> None:
    """Be a worker until the service closes the link."""

    def progress(share: float, step: str) -> None:
        link.send({"event": "progress", "progress": share, "step": step})

    while True:
        order, blob = link.receive()
        try:
            function = pkgutil.resolve_name(order["function"])
            result, blob = function(Call(order["arguments"], blob, backend, progress))
            link.send({"event": "done", "result": result}, blob)
        except Exception as error:
            link.send({"event": "failed", "problem": problem_of(error)})


def problem_of(error: Exception) -> str:
    """A failure in words for the user."""
    match error:
        case NervelaneError():
            return str(error)
        case OSError(strerror=str(reason)):
            return f"The job could not read or write a file: {reason}. Check the data folder's free space."
    log.error("A job failed", exc_info=error)
    return f"The job failed: {type(error).__name__}: {error}"
