"""The jobs that were asked for: queueing them, and storing what they make."""

import asyncio
import contextlib
import logging
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings.events_file import beside
from nervelane.pipelines.workers.cluster import require_dask
from nervelane.service.common.config import Config
from nervelane.service.common.errors import NotFoundError, RefusalError, TooManyError
from nervelane.service.jobs.kinds.base import Kind, MakesModel, Stores
from nervelane.service.jobs.perform import Order, Performed, perform
from nervelane.service.processes.workers import ServiceWorkers
from nervelane.service.store.folder import writing
from nervelane.service.store.jobs import Job, JobStore, now
from nervelane.service.store.models import StoredModel

log = logging.getLogger(__name__)

MOST_UNFINISHED = 64
_MOST_KEPT = 256
_INTERRUPTED = "The service stopped before the job was done. Submit it again."


class JobQueue:
    """Files reach a worker and come back by their paths, so none passes through the service."""

    def __init__(self, config: Config, stores: Stores) -> None:
        if config.scheduler is not None:
            require_dask()
        self._config, self._stores = config, stores
        self._workers = ServiceWorkers(config, config.job_workers, "worker")
        self._store = JobStore(config.data_dir)
        self.jobs: dict[str, Job] = {}
        self._work: dict[str, asyncio.Task[Performed]] = {}
        """The part of each unfinished job that can be cancelled. Storing the result can't."""
        self._whole: dict[str, asyncio.Task[None]] = {}
        self._is_closing = False

    async def load(self) -> None:
        """Bring back the stored jobs."""
        for job in await self._store.load():
            self.jobs[job.id] = job
            if not job.is_over:
                await self._end(job, state="failed", problem=_INTERRUPTED)

    async def submit(self, request: Kind, upload: AsyncIterator[bytes] | None = None) -> Job:
        """Check what can be checked at once, and queue the job."""
        models, name = self._stores.models, request.model if isinstance(request, MakesModel) else None
        job = Job(kind=request.kind, request=request.model_dump(mode="json"))
        replaces = models.find(name) if name else None
        async with contextlib.AsyncExitStack() as held, contextlib.AsyncExitStack() as undo:
            try:
                needs = await request.prepare(self._stores)
                model = models.path(needs.model) if needs.model else None
            except NotFoundError as error:
                raise RefusalError(str(error)) from None
            if name is not None:
                models.check_unused(name)
            paths = [*needs.paths, *await asyncio.to_thread(list, filter(None, map(beside, needs.paths)))]
            reason = f"The job {job.kind.replace('_', ' ')} ({job.id}) has yet to read it."
            held.callback(self._stores.recordings.claim((path.name for path in paths), reason))
            blobs = {}
            if upload is not None:
                blobs["upload"] = await held.enter_async_context(models.folder.staged(upload))
            undo.push_async_callback(self._store.delete, job)
            await self._store.save(job)
            if model is not None:  # As it is now, whatever is stored under its name later.
                with writing(folder := self._store.folder(job)):
                    blobs["model"] = await asyncio.to_thread(shutil.copyfile, model, folder / ".model")
            staged = await held.enter_async_context(models.folder.staged())
            await self._make_room()
            undo.pop_all()

            def on_progress(share: float, step: str) -> None:
                job.state, job.progress, job.step = "running", share, step

            folder, config = self._store.folder(job), self._config
            order = Order(
                job.request, list(needs.paths), blobs, folder, staged, config.backend, config.scheduler
            )
            self.jobs[job.id] = job
            self._work[job.id] = asyncio.create_task(self._workers.run(perform, order, progress=on_progress))
            finishing = self._finish(job, request, staged, replaces, held.pop_all())
            self._whole[job.id] = asyncio.create_task(finishing)
        return job

    def get(self, job_id: str) -> Job:
        """Raises `NotFoundError`."""
        if job_id not in self.jobs:
            raise NotFoundError(f'There is no job "{job_id}". The latest {_MOST_KEPT} are kept.')
        return self.jobs[job_id]

    def file(self, job: Job, name: str) -> Path:
        """A file that a finished job wrote. Raises `NotFoundError`."""
        if name not in job.files:
            has = f"It has {listed(job.files)}." if job.files else f"It is {job.state}, and has none."
            raise NotFoundError(f'The job has no file "{name}". {has}')
        return self._store.folder(job) / name

    async def wait(self, job: Job) -> None:
        """Return when the job is over."""
        if job.id in self._whole:
            await asyncio.wait([self._whole[job.id]])

    async def cancel(self, job: Job) -> None:
        """Stop a job. One that is over stays as it ended."""
        if (work := self._work.get(job.id)) is not None and not work.cancelling():
            work.cancel()
        await self.wait(job)

    async def forget(self, job: Job) -> None:
        """Remove a job that is over, with its files."""
        self.jobs.pop(job.id, None)
        await self._store.delete(job)

    async def close(self) -> None:
        """Stop every job, and end the workers."""
        self._is_closing = True
        await asyncio.gather(*map(self.cancel, self.jobs.values()))
        await self._workers.close()

    async def _make_room(self) -> None:
        for old in [job for job in self.jobs.values() if job.is_over][:-_MOST_KEPT]:
            await self.forget(old)
        if len(self._whole) >= MOST_UNFINISHED:
            raise TooManyError(f"{MOST_UNFINISHED} jobs are waiting or running. Wait, or cancel some.")

    async def _finish(
        self,
        job: Job,
        request: Kind,
        staged: Path,
        replaces: StoredModel | None,
        held: contextlib.AsyncExitStack,
    ) -> None:
        ending: dict[str, Any]
        try:
            async with held:
                answer = await self._work[job.id]
                job.warnings, result = list(answer.outcome.warnings), answer.outcome.result
                if answer.outcome.problem:
                    raise RefusalError(answer.outcome.problem)
                if answer.model and isinstance(request, MakesModel):
                    name = request.model
                    stored = await self._stores.models.add(name, staged, answer.model, replaces)
                    result = stored.description | result
                    if stored.name != name:
                        job.warnings.append(f'"{name}" was taken meanwhile, so the model is "{stored.name}".')
                    self._stores.pipelines.revive_all()
                result = await request.conclude(self._stores, result)
            ending = {"state": "done", "progress": 1.0, "result": result, "files": answer.files}
        except asyncio.CancelledError:
            ending = (
                {"state": "failed", "problem": _INTERRUPTED} if self._is_closing else {"state": "cancelled"}
            )
        except (NervelaneError, OSError) as error:
            ending = {"state": "failed", "problem": str(error)}
        await self._end(job, **ending)
        del self._work[job.id], self._whole[job.id]

    async def _end(self, job: Job, **ending: Any) -> None:
        """It shows as over only once that is stored."""
        ended = job.model_copy(update=ending | {"step": None, "ended_at": now()})
        await self._store.tidy(ended)
        try:
            await self._store.save(ended)
        except NervelaneError as error:
            ended.warnings.append(f"A restart will forget how this job ended. {error}")
        for name, value in ended:
            setattr(job, name, value)
        log.info("The job is %s. %s", job.state, job.problem or "", extra={"job": job.id})
