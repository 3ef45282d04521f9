"""A job, in its worker."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from nervelane.pipelines.common import atomic
from nervelane.pipelines.engine.protocol import Frame
from nervelane.pipelines.models.file import from_bytes
from nervelane.service.jobs import remote
from nervelane.service.jobs.kinds import AnyWork
from nervelane.service.jobs.kinds.base import Inputs, Work
from nervelane.service.processes.worker import Call


def perform(call: Call) -> Frame:
    """Do the job that `JobQueue` ordered, here or on a cluster, and write any model to the path `model`."""
    order = call.arguments
    job: AnyWork = TypeAdapter(AnyWork).validate_python(order["job"])
    blobs = {name: Path(path).read_bytes() for name, path in order["blobs"].items()}
    inputs = Inputs([Path(path) for path in order["paths"]], blobs)
    work = Work(inputs, Path(order["folder"]), call.backend, call.progress)
    before = {path.name for path in work.folder.iterdir()}
    outcome = (
        job.attempt(work) if order["scheduler"] is None else remote.run_on(order["scheduler"], job, work)
    )
    model: dict[str, Any] | None = None
    if outcome.model:
        model = from_bytes(outcome.model).describe()
        with atomic.create(Path(order["model"])) as file:
            file.write(outcome.model)
    files = sorted({path.name for path in work.folder.iterdir()} - before)
    told = {"warnings": outcome.warnings, "problem": outcome.problem}
    return {"result": outcome.result, "model": model, "files": files, **told}, b""
