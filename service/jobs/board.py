"""The jobs that were asked for, and how each stands."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.recipes.loading import PRESETS
from nervelane.pipelines.settings import listed
from nervelane.service.errors import NotFoundError, RefusalError, TooManyError
from nervelane.service.jobs.pool import Pool
from nervelane.service.jobs.requests import AnyJob, TrainJob
from nervelane.service.store.models import Models
from nervelane.service.store.recordings import Recordings

log = logging.getLogger(__name__)

MOST_UNFINISHED = 64
_MOST_KEPT = 256


@dataclass
class Job:
    """One job."""

    request: AnyJob
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    progress: float = 0.0
    step: str | None = None
    result: dict[str, Any] | None = None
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
        shown = ("id", "state", "progress", "step", "result", "problem")
        request = self.request.model_dump(mode="json")
        return {
            **{name: getattr(self, name) for name in shown},
            "kind": self.request.kind,
            "request": request,
        }


class Board:
    """Jobs are kept in memory. What they make is stored."""

    def __init__(
        self, pool: Pool, models: Models, recordings: Recordings, on_new_model: Callable[[], None]
    ) -> None:
        self._pool, self._models, self._recordings, self._on_new_model = (
            pool,
            models,
            recordings,
            on_new_model,
        )
        self.jobs: dict[str, Job] = {}

    async def submit(self, request: AnyJob) -> Job:
        """Check what can be checked at once, and queue the job."""
        try:
            paths = [str(await self._recordings.find(name)) for name in request.recordings]
            model_file = b""
            if isinstance(request, TrainJob):
                self._models.check_unused(request.model)
                # Any other string would be taken for a path.
                if isinstance(request.recipe, str) and request.recipe not in PRESETS:
                    raise RefusalError(
                        f'There is no preset "{request.recipe}". The presets are {listed(PRESETS)}.'
                    )
            else:
                model_file = await self._models.folder.read(self._models.get(request.model).name)
        except NotFoundError as error:
            raise RefusalError(str(error)) from None
        if sum(not job.is_over for job in self.jobs.values()) >= MOST_UNFINISHED:
            raise TooManyError(f"{MOST_UNFINISHED} jobs are waiting or running. Wait, or cancel some.")
        for old in [job for job in self.jobs.values() if job.is_over][:-_MOST_KEPT]:
            del self.jobs[old.id]

        job = Job(request)

        def on_progress(share: float, step: str) -> None:
            job.state, job.progress, job.step = "running", share, step

        order = {"job": request.model_dump(mode="json"), "paths": paths}
        job.work = asyncio.create_task(self._pool.run(order, model_file, on_progress))
        job.whole = asyncio.create_task(self._finish(job, job.work))
        self.jobs[job.id] = job
        return job

    def get(self, job_id: str) -> Job:
        """Raises `NotFoundError`."""
        if job_id not in self.jobs:
            raise NotFoundError(f'There is no job "{job_id}". Jobs are forgotten when the service restarts.')
        return self.jobs[job_id]

    async def cancel(self, job: Job) -> None:
        """Stop a job. One that is over stays as it ended."""
        assert job.work is not None and job.whole is not None
        if not job.work.cancelling():
            job.work.cancel()
        await asyncio.wait([job.whole])

    async def close(self) -> None:
        """Cancel every job, and end the workers."""
        await asyncio.gather(*map(self.cancel, self.jobs.values()))
        await self._pool.close()

    async def _finish(self, job: Job, work: "asyncio.Task[Any]") -> None:
        try:
            job.result, model_file = await work
            if model_file:
                job.result = (await self._models.put(job.request.model, model_file))[0].description
                self._on_new_model()
            job.state, job.progress = "done", 1.0
        except asyncio.CancelledError:
            job.state = "cancelled"
        except (NervelaneError, OSError) as error:
            job.state, job.result, job.problem = "failed", None, str(error)
        job.step = None
        log.info("The job is %s. %s", job.state, job.problem or "", extra={"job": job.id})
