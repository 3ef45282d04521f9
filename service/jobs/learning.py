"""Submits the jobs by which pipelines learn from their use, and removes what those leave behind."""

import asyncio
import contextlib
import logging
import re
import secrets
import time
import weakref
from collections import defaultdict

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common.settings import listed
from nervelane.service.common.background import in_background
from nervelane.service.common.errors import ConflictError, RefusalError
from nervelane.service.jobs.kinds.learn import Feedback, LearnJob
from nervelane.service.jobs.queue import JobQueue
from nervelane.service.processes.workers import ServiceWorkers
from nervelane.service.runtime.manager import Manager
from nervelane.service.runtime.pipeline import LivePipeline
from nervelane.service.runtime.recent import store_recent
from nervelane.service.store.jobs import Job
from nervelane.service.store.models import Models
from nervelane.service.store.recordings import Recordings

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 1.0
_OWN_NAME = re.compile(r".*\.learned-[0-9a-f]{12}")
_KEPT_JOBS = 5


class Learning:
    """A pipeline has one update at a time, so that each builds on the one before."""

    def __init__(
        self,
        manager: Manager,
        jobs: JobQueue,
        models: Models,
        recordings: Recordings,
        helpers: ServiceWorkers,
    ) -> None:
        self._manager, self._jobs, self._helpers = manager, jobs, helpers
        self._models, self._recordings = models, recordings
        self._turns = weakref.WeakKeyDictionary[LivePipeline, asyncio.Lock]()
        self._since = weakref.WeakKeyDictionary[LivePipeline, float]()
        self._under_way: set[str] = set()
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        """Follow each pipeline's `learning.every_s` from now on."""
        self._task = in_background(self._run())

    def close(self) -> None:
        """Submit no more by the clock."""
        if self._task is not None:
            self._task.cancel()

    async def submit(self, pipeline: LivePipeline, feedback: Feedback | None) -> Job:
        """Take the signal since the last update at once. Returns when the update before it is over."""
        if pipeline.stored.settings.learning is None or pipeline.model is None:
            raise ConflictError(
                f'Pipeline "{pipeline.name}" keeps no signal to learn from. Give it the setting learning, '
                'such as {"learning": {}}.'
            )
        if feedback and feedback.meant not in (None, *pipeline.model.classes):
            raise RefusalError(
                f'meant: there is no class "{feedback.meant}" among {listed(pipeline.model.classes)}.'
            )
        if feedback and not pipeline.watchdog.has_signal:
            raise ConflictError(f'Pipeline "{pipeline.name}" has no signal, and so no last movement.')
        name, self._since[pipeline] = f"{pipeline.name[:40]}.learned-{secrets.token_hex(6)}", time.monotonic()
        async with contextlib.AsyncExitStack() as held:
            self._under_way.add(name)
            held.push_async_callback(self._tidy, name)
            await store_recent(
                pipeline,
                "use" if feedback is None else "feedback",
                f"{name}.npz",
                self._recordings,
                self._helpers,
            )
            await held.enter_async_context(self._turns.setdefault(pipeline, asyncio.Lock()))
            told = {} if feedback is None else {"wrong": True, "meant": feedback.meant}
            request = LearnJob(kind="learn", pipeline=pipeline.name, model=name, recordings=(f"{name}.npz",))
            job = await self._jobs.submit(request.model_copy(update=told))
            in_background(self._finish(job, held.pop_all()))
        return job

    async def _finish(self, job: Job, held: contextlib.AsyncExitStack) -> None:
        async with held:
            await self._jobs.wait(job)

    async def _run(self) -> None:
        await self._tidy("")  # After a kill.
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            for pipeline in self._manager.pipelines.values():
                settings, now = pipeline.stored.settings.learning, time.monotonic()
                if settings is None or settings.every_s is None:
                    self._since.pop(pipeline, None)
                elif now - self._since.setdefault(pipeline, now) >= settings.every_s and not self._is_busy(
                    pipeline
                ):
                    self._since[pipeline] = now
                    in_background(self._update(pipeline))

    def _is_busy(self, pipeline: LivePipeline) -> bool:
        return pipeline in self._turns and self._turns[pipeline].locked()

    async def _update(self, pipeline: LivePipeline) -> None:
        try:
            await self.submit(pipeline, None)
        except NervelaneError as error:  # As when it was disarmed all the time.
            log.debug("Nothing to learn from: %s", error, extra={"pipeline": pipeline.name})

    async def _tidy(self, over: str) -> None:
        """Remove the signal of updates that are over, the models that nothing returns to, and old jobs."""
        self._under_way.discard(over)

        def is_spare(name: str) -> bool:
            return bool(_OWN_NAME.fullmatch(name)) and name not in self._under_way

        for name in await asyncio.to_thread(self._recordings.folder.names):
            if is_spare(name.removesuffix(".npz")):
                with contextlib.suppress(NervelaneError):
                    await self._recordings.delete(name)
        # A pipeline whose file didn't load may name any of them.
        for model in () if self._manager.store.folder.damaged else self._models.all():
            stored = [each.stored for each in self._manager.pipelines.values()]
            wanted = {each.settings.model for each in stored} | {
                e.previous.name for e in stored if e.previous
            }
            if is_spare(model.name) and model.name not in wanted:
                with contextlib.suppress(NervelaneError):
                    await self._models.delete(model.name)
        jobs = defaultdict(list)
        for job in self._jobs.jobs.values():
            if job.kind == "learn" and job.is_over and is_spare(job.request["model"]):
                jobs[job.request["pipeline"]].append(job)
        for job in [job for own in jobs.values() for job in own[:-_KEPT_JOBS]]:
            await self._jobs.forget(job)
