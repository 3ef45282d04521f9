"""A worker process: does one job after another, below the priority of the live path."""

import dataclasses
import logging
import os
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines import evaluate, train
from nervelane.pipelines.live.wire import Frame, ParentLink
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.recordings.reader import open_recording
from nervelane.pipelines.training.train import Progress
from nervelane.service.jobs.requests import AnyJob, TrainJob

log = logging.getLogger(__name__)


def run(link: ParentLink, backend: str) -> None:
    """Be a worker until the service closes the link."""
    if hasattr(os, "nice"):
        os.nice(15)

    def progress(share: float, step: str) -> None:
        link.send({"event": "progress", "progress": share, "step": step})

    while True:
        try:
            result, blob = _carry_out(*link.receive(), backend, progress)
            link.send({"event": "done", "result": result}, blob)
        except NervelaneError as error:
            link.send({"event": "failed", "problem": str(error)})
        except Exception as error:
            log.exception("A job failed")
            link.send({"event": "failed", "problem": f"The job failed: {type(error).__name__}: {error}"})


def _carry_out(order: dict[str, Any], model_file: bytes, backend: str, progress: Progress) -> Frame:
    job: AnyJob = TypeAdapter(AnyJob).validate_python(order["job"])
    recordings = [open_recording(Path(path), job.read) for path in order["paths"]]
    common: dict[str, Any] = {"settle_s": job.settle_s, "backend": backend, "progress": progress}
    if isinstance(job, TrainJob):
        model = train(job.recipe, recordings, classes=job.classes, rest=job.rest, seed=job.seed, **common)
        return {}, to_bytes(model)
    return dataclasses.asdict(evaluate(from_bytes(model_file), recordings, **common)), b""
