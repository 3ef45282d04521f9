"""Refits a pipeline's components, or its motor units, on a schedule, or when asked.

The engine writes its recent signal to a file, and a worker reads it. The service carries only the result.
"""

import asyncio
import dataclasses
import functools
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, get_args

import numpy as np

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.artifacts.components import Components
from nervelane.pipelines.artifacts.overrules import Overrule
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.cleaning.refit import refit
from nervelane.pipelines.engine import protocol
from nervelane.pipelines.models.file import load_model
from nervelane.pipelines.workers.guarded import guarded
from nervelane.service.common.errors import ConflictError
from nervelane.service.common.replies import Reply
from nervelane.service.processes.workers import ServiceWorkers
from nervelane.service.runtime.units import Followed, follow, units_fit
from nervelane.service.store.folder import Folder

if TYPE_CHECKING:
    from nervelane.service.runtime.pipeline import LivePipeline

log = logging.getLogger(__name__)

_Found = TypeVar("_Found")
_SWAPPED = "The model was swapped during the fit."
LEAST_PATIENCE_S = 60.0
"""A fit is late after `window_s` or after this, whichever is longer. A first one compiles its kernels."""

RefitOutcome: TypeAlias = Literal["changed", "unchanged", "failed"]


class RefitStatus(Reply):
    """How the last refit ended, and how many ended in each way."""

    running: bool
    outcome: RefitOutcome | None
    problem: str | None
    age_s: float | None
    counts: dict[RefitOutcome, int]


@dataclasses.dataclass(frozen=True)
class RefitTools:
    """What the refits of all pipelines share."""

    helpers: ServiceWorkers
    models: Folder
    scratch: Folder


class Refits:
    """One at a time. Whatever goes wrong leaves the components as they were, and is told in the status."""

    def __init__(self, pipeline: "LivePipeline", tools: RefitTools, lock: asyncio.Lock) -> None:
        self._pipeline, self._tools, self._lock = pipeline, tools, lock
        self._timer: asyncio.TimerHandle | None = None
        self._every_s: float | None = None
        self._task: asyncio.Task[None] | None = None
        self._ended_at: float | None = None
        self._outcome: RefitOutcome | None = None
        self.problem: str | None = None
        self.followed: Followed | None = None
        """The motor units, once a refit has been used."""
        self._counts: dict[RefitOutcome, int] = dict.fromkeys(get_args(RefitOutcome), 0)

    def follow_settings(self) -> None:
        """Start, move or end the schedule, and give a new runner the motor units as they are now."""
        pipeline = self._pipeline
        if self.followed and self.followed.model_id != (pipeline.model and pipeline.model.id):
            self.followed = None
        if self.followed and pipeline.runner and not pipeline.is_closed:
            pipeline.runner.tell(protocol.Track(self.followed.model_id, self.followed.packed, None))
        can_refit = bool(pipeline.components or units_fit(pipeline.model)) and not pipeline.is_closed
        settings = pipeline.stored.settings.refit if can_refit else None
        if settings is None:
            self.problem = None
        if (every_s := settings.every_s if settings else None) != self._every_s:
            self._every_s = every_s
            self._schedule()

    async def run_now(self) -> None:
        """Wait for a refit: the one under way, or else a new one."""
        if self._pipeline.stored.settings.refit is None:
            raise ConflictError(
                f'Pipeline "{self._pipeline.name}" keeps no recent signal. Give it the setting refit, '
                'such as {"refit": {"every_s": null}}.'
            )
        await asyncio.wait([self._start()])

    def describe(self) -> RefitStatus:
        """As it is now."""
        return RefitStatus(
            running=self._task is not None,
            outcome=self._outcome,
            problem=self.problem,
            age_s=None if self._ended_at is None else round(time.monotonic() - self._ended_at, 1),
            counts=self._counts,
        )

    def close(self) -> None:
        """End the schedule, and the refit under way."""
        self.follow_settings()
        if self._task is not None:
            self._task.cancel()

    def _schedule(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if self._every_s is not None and self._task is None:
            self._timer = asyncio.get_running_loop().call_later(self._every_s, self._start)

    def _start(self) -> "asyncio.Task[None]":
        if self._task is None:
            self._task = asyncio.create_task(self._run())
        return self._task

    async def _run(self) -> None:
        outcome: RefitOutcome
        problem = None
        try:
            async with self._tools.scratch.staged() as path:
                outcome = "changed" if await self._refit(path) else "unchanged"
        except NervelaneError as error:
            outcome, problem = "failed", str(error)
        finally:
            self._task = None
            self._schedule()
        if outcome != "unchanged" and (problem is None or problem != self.problem):
            log.info("The refit has %s. %s", outcome, problem or "", extra={"pipeline": self._pipeline.name})
        self._outcome, self.problem, self._ended_at = outcome, problem, time.monotonic()
        self._counts[outcome] += 1

    async def _refit(self, path: Path) -> bool:
        pipeline = self._pipeline
        async with self._lock:
            runner, model, settings = pipeline.running(), pipeline.model, pipeline.stored.settings.refit
            components, followed = pipeline.components, self.followed
            if model is None or settings is None or not (components or units_fit(model)):
                raise ConflictError("The model or the settings changed as the refit began.")
        recent = await runner.ask(protocol.SaveRecent(path))
        if recent.model_id != model.id:  # Its route would be for other channels.
            raise ConflictError(_SWAPPED)

        async def worked_out(work: Callable[..., _Found], *given: Any) -> _Found:
            patience_s, helpers = max(settings.window_s, LEAST_PATIENCE_S), self._tools.helpers
            try:
                async with asyncio.timeout(patience_s):
                    file = self._tools.models.path(model.name)
                    return await helpers.run(
                        functools.partial(work, file, *given, path, recent, helpers.backend)
                    )
            except TimeoutError:
                raise ConflictError(
                    f"The fit took over {patience_s:g} s, and would have been out of date."
                ) from None

        def check_unchanged() -> None:
            if pipeline.model is not model:
                raise ConflictError(_SWAPPED)
            if pipeline.runner is not runner:
                raise ConflictError("The pipeline was started again during the fit.")
            if pipeline.components is not components or pipeline.stored.settings.refit is None:
                raise ConflictError("The components were reset, or refits turned off, during the fit.")

        if components is None:
            units = await worked_out(follow, followed and followed.tracks)
            async with self._lock:
                check_unchanged()
                await runner.ask(protocol.Track(model.id, units.packed, recent.connection))
                self.followed = units
            return units.is_changed
        found = await worked_out(fit, components.current, pipeline.stored.overrules)
        async with self._lock:
            check_unchanged()
            if found is not None:
                after = dataclasses.replace(components, current=found)
                await after.fade_in(runner, pipeline.stored.overrules, recent.connection)
                pipeline.components = after
        return found is not None


def fit(
    model: Path,
    current: Components,
    overrules: tuple[Overrule, ...],
    signal: Path,
    recent: protocol.RecentSignal,
    backend: str,
) -> Components | None:
    """The worker's part. None if the current components still do the job."""
    route = Route.revived(recent.route)
    raw = np.fromfile(signal, recent.dtype).reshape(-1, route.source_channels)
    with guarded(backend):
        loaded, hardware = load_model(model), get_backend(backend)
        return refit(loaded, current, raw, route, hardware, least_s=recent.seconds / 2, overrules=overrules)
