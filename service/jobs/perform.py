"""A job, in its worker."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from nervelane.pipelines.common import atomic
from nervelane.pipelines.models.file import from_bytes
from nervelane.pipelines.workers.process import tell
from nervelane.service.jobs import remote
from nervelane.service.jobs.kinds import AnyWork
from nervelane.service.jobs.kinds.base import Outcome, Work


@dataclass(frozen=True)
class Order:
    """What the worker is told."""

    request: dict[str, Any]
    recordings: list[Path]
    blobs: dict[str, Path]
    folder: Path
    """For the files that the job makes."""
    model: Path
    """For the model that it makes."""
    backend: str
    scheduler: str | None


@dataclass(frozen=True)
class Performed:
    """What the worker answers."""

    outcome: Outcome
    """Without its model, which is in the order's file."""
    model: dict[str, Any] | None
    """That model's description."""
    files: list[str]


def perform(order: Order) -> Performed:
    """Do a job, here or on a cluster."""
    job: AnyWork = TypeAdapter(AnyWork).validate_python(order.request)
    blobs = {name: path.read_bytes() for name, path in order.blobs.items()}
    work = Work(order.recordings, blobs, order.folder, order.backend, tell, order.scheduler)
    before = {path.name for path in work.folder.iterdir()}
    if order.scheduler is None or job.spreads:
        outcome = job.attempt(work)
    else:
        outcome = remote.run_on(order.scheduler, job, work)
    model = None
    if outcome.model:
        model = from_bytes(outcome.model).describe()
        with atomic.create(order.model) as file:
            file.write(outcome.model)
    files = sorted({path.name for path in work.folder.iterdir()} - before)
    return Performed(dataclasses.replace(outcome, model=b""), model, files)
