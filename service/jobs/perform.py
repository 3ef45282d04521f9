"""A worker process: does one job or errand after another, below the priority of the live path."""

import importlib
import logging
from collections.abc import Callable
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import safetensors.numpy
from pydantic import TypeAdapter

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.live.wire import Frame, ParentLink
from nervelane.pipelines.workers.guarded import guarded
from nervelane.service.jobs import remote
from nervelane.service.jobs.kinds import AnyWork
from nervelane.service.jobs.kinds.base import Inputs, Work

log = logging.getLogger(__name__)


def run(link: ParentLink, backend: str) -> None:
    """Be a worker until the service closes the link."""

    def progress(share: float, step: str) -> None:
        link.send({"event": "progress", "progress": share, "step": step})

    while True:
        order, blob = link.receive()
        try:
            result, blob = (
                _errand(order, blob, backend) if "errand" in order else _job(order, blob, backend, progress)
            )
            link.send({"event": "done", "result": result}, blob)
        except Exception as error:
            link.send({"event": "failed", "problem": _problem(error)})


def _job(order: dict[str, Any], blob: bytes, backend: str, progress: Callable[[float, str], None]) -> Frame:
    job: AnyWork = TypeAdapter(AnyWork).validate_python(order["job"])
    edges = pairwise(accumulate(order["blobs"].values(), initial=0))
    blobs = {name: blob[start:stop] for name, (start, stop) in zip(order["blobs"], edges, strict=True)}
    work = Work(
        Inputs([Path(path) for path in order["paths"]], blobs), Path(order["folder"]), backend, progress
    )
    if order["scheduler"] is None:
        with guarded(backend):
            outcome = job.run(work)
    else:
        outcome = remote.run_on(order["scheduler"], job, work)
    files = sorted(path.name for path in work.folder.glob("*"))
    return {"values": outcome.result, "files": files}, outcome.model


def _errand(order: dict[str, Any], blob: bytes, backend: str) -> Frame:
    errand = getattr(importlib.import_module(order["module"]), order["errand"])
    with guarded(backend):
        result, arrays = errand(order["settings"], safetensors.numpy.load(blob), backend)
    # safetensors would write a transposed or sliced array's memory as it lies.
    return result, safetensors.numpy.save({name: array.copy(order="C") for name, array in arrays.items()})


def _problem(error: Exception) -> str:
    match error:
        case NervelaneError():
            return str(error)
        case OSError(strerror=str(reason)):
            return f"The job could not read or write a file: {reason}. Check the data folder's free space."
    log.error("A job failed", exc_info=error)
    return f"The job failed: {type(error).__name__}: {error}"
