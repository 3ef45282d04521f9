"""The jobs that were asked for, and how each stands."""

import asyncio
import logging
import secrets
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.settings import listed
from nervelane.pipelines.workers.cluster import require_dask
from nervelane.service.errors import NotFoundError, RefusalError, TooManyError
from nervelane.service.jobs.kinds.base import Kind, Stores
from nervelane.service.processes.pool import Pool
from nervelane.service.runtime.manager import Manager
from nervelane.service.store.models import Models
from nervelane.service.store.recordings import Recordings

log = logging.getLogger(__name__)

MOST_UNFINISHED = 64
_MOST_KEPT = 256


@dataclass
class Job:
    """One job."""

    request: Kind
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    progress: float = 0.0
    step: str | None = None
    result: dict[str, Any] | None = None
    files: list[str] = field(default_factory=list)
    problem: str | None = None
    work: "asyncio.Task[Any] | None" = None
    """The part that can be cancelled. Storing the result can't."""
    whole: "asyncio.Task[None] | None" = None

    @property
    def is_over(self) -> bool:
        """Whether nothing more will happen."""
        return self.state not in ("queued", "running")

    def describe(self) -> dict[str, Any]:
        """The body of the job's GET."""
        shown = ("id", "state", "progress", "step", "result", "files", "problem")
        request = self.request.model_dump(mode="json")
        return {
            **{name: getattr(self, name) for name in shown},
            "kind": self.request.kind,
            "request": request,
        }


class Board:
    """Jobs are kept in memory, and their files for as long. The models that they make are stored."""

    def __init__(self, pool: Pool, models: Models, recordings: Recordings, pipelines: Manager) -> None:
        self._pool, self._stores = pool, Stores(models, recordings, pipelines)
        self._folder = (pool.config.data_dir / "jobs").absolute()
        shutil.rmtree(self._folder, ignore_errors=True)
        if pool.config.scheduler is not None:
            require_dask()
        self.jobs: dict[str, Job] = {}

    async def submit(self, request: Kind, upload: bytes | None = None) -> Job:
        """Check what can be checked at once, and queue the job."""
        try:
            inputs = await request.prepare(self._stores)
        except NotFoundError as error:
            raise RefusalError(str(error)) from None
        if upload is not None:
            inputs = inputs.and_blobs(upload=upload)
        if request.stores_model is not None:
            self._stores.models.check_unused(request.stores_model)
        for old in [job for job in self.jobs.values() if job.is_over][:-_MOST_KEPT]:
            self.jobs.pop(old.id, None)
            await self._remove_files(old)
        if sum(not job.is_over for job in self.jobs.values()) >= MOST_UNFINISHED:
            raise TooManyError(f"{MOST_UNFINISHED} jobs are waiting or running. Wait, or cancel some.")

        job = Job(request)

        def on_progress(share: float, step: str) -> None:
            job.state, job.progress, job.step = "running", share, step

        order = {
            "job": request.model_dump(mode="json"),
            "paths": [str(path) for path in inputs.paths],
            "blobs": {name: len(blob) for name, blob in inputs.blobs.items()},
            "folder": str(self._folder / job.id),
            "scheduler": self._pool.config.scheduler,
        }
        job.work = asyncio.create_task(self._pool.run(order, b"".join(inputs.blobs.values()), on_progress))
        job.whole = asyncio.create_task(self._finish(job, job.work))
        self.jobs[job.id] = job
        return job

    def get(self, job_id: str) -> Job:
        """Raises `NotFoundError`."""
        if job_id not in self.jobs:
            raise NotFoundError(f'There is no job "{job_id}". Jobs are forgotten when the service restarts.')
        return self.jobs[job_id]

    def file(self, job: Job, name: str) -> Path:
        """A file that a finished job wrote. Raises `NotFoundError`."""
        if name not in job.files:
            has = f"It has {listed(job.files)}." if job.files else f"It is {job.state}, and has none."
            raise NotFoundError(f'The job has no file "{name}". {has}')
        return self._folder / job.id / name

    async def cancel(self, job: Job) -> None:
        """Stop a job. One that is over stays as it ended."""
        assert job.whole is not None
        if job.work is not None and not job.work.cancelling():
            job.work.cancel()
        await asyncio.wait([job.whole])

    async def close(self) -> None:
        """Cancel every job, and end the workers."""
        await asyncio.gather(*map(self.cancel, self.jobs.values()))
        await self._pool.close()

    async def _finish(self, job: Job, work: "asyncio.Task[Any]") -> None:
        try:
            answer, model_file = await work
            result = answer["values"]
            if model_file and job.request.stores_model is not None:
                stored, _ = await self._stores.models.put(job.request.stores_model, model_file)
                result = stored.description | result
                self._stores.pipelines.revive_all()
            result = await job.request.conclude(self._stores, result)
            job.state, job.progress, job.result, job.files = "done", 1.0, result, answer["files"]
        except asyncio.CancelledError:
            job.state = "cancelled"
        except (NervelaneError, OSError) as error:
            job.state, job.problem = "failed", str(error)
        # A finished task would keep the model file, or the traceback with the job's inputs.
        job.step, job.work = None, None
        log.info("The job is %s. %s", job.state, job.problem or "", extra={"job": job.id})
        if job.state != "done":
            await self._remove_files(job)

    async def _remove_files(self, job: Job) -> None:
        await asyncio.to_thread(shutil.rmtree, self._folder / job.id, ignore_errors=True)
