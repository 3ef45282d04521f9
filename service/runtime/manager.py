"""All pipelines: creating, changing and removing them, and bringing them back after any restart."""

import asyncio
import contextlib
import logging
import weakref
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from typing import Any

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.artifacts.overrules import Overrule
from nervelane.pipelines.common.settings import did_you_mean
from nervelane.pipelines.engine import protocol
from nervelane.service.common.background import in_background
from nervelane.service.common.config import Config
from nervelane.service.common.errors import (
    ConflictError,
    NoAnswerError,
    NotFoundError,
    RefusalError,
    StorageError,
    TooManyError,
    UnavailableError,
)
from nervelane.service.outputs import close_outputs, open_outputs
from nervelane.service.processes.engine_process import EngineProcess
from nervelane.service.processes.engines import Engines
from nervelane.service.processes.remote_runner import RemoteRunner
from nervelane.service.processes.supervisor import Supervisor
from nervelane.service.processes.workers import ServiceWorkers
from nervelane.service.runtime.cleaning import ComponentSet
from nervelane.service.runtime.metrics import Metrics
from nervelane.service.runtime.pipeline import LivePipeline
from nervelane.service.runtime.recording import LiveRecording
from nervelane.service.runtime.refits import RefitTools
from nervelane.service.store.folder import Folder
from nervelane.service.store.models import Models, StoredModel
from nervelane.service.store.pipelines import ModelRef, PipelineStore, StoredPipeline, Terms
from nervelane.service.store.recordings import Recordings
from nervelane.service.store.settings import PipelineSettings

log = logging.getLogger(__name__)

_CLOSING_S = 1.0


class Manager:
    """An edit takes effect in full, or leaves the pipeline and its file as they were."""

    def __init__(
        self,
        config: Config,
        models: Models,
        recordings: Recordings,
        metrics: Metrics,
        helpers: ServiceWorkers,
        first_engine: EngineProcess | None,
    ) -> None:
        self._config, self._models, self._metrics = config, models, metrics
        self._recordings = recordings
        self.store = PipelineStore(config.data_dir)
        self.engines = Engines(config, self, first_engine)
        self._refit_tools = RefitTools(helpers, models.folder, Folder(config.data_dir / "refits"))
        self.pipelines: dict[str, LivePipeline] = {}
        self._being_created: set[LivePipeline] = set()
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._cued_streams: list[Mapping[str, Any]] = []

    async def load(self) -> None:
        """Bring back the stored pipelines. One whose model or output fails says so, and stays safe."""
        for name, stored, terms in await self.store.load():
            pipeline = self.pipelines[name] = self._new(name, stored)
            pipeline.arming.restore(terms)
            pipeline.switch.restore(await self.store.switch(name))
            pipeline.last_recording = await LiveRecording.interrupted(name, self._recordings)
            pipeline.disarm_if_manual()
            pipeline.watchdog.start()
            in_background(self._revive(pipeline))

    def get(self, name: str) -> LivePipeline:
        """Raises `NotFoundError`."""
        if name in self.store.folder.damaged:
            raise NotFoundError(
                f'The file of pipeline "{name}" did not load. {self.store.folder.damaged[name]}'
            )
        if name not in self.pipelines:
            raise NotFoundError(f'There is no pipeline "{name}"{did_you_mean(name, self.pipelines)}.')
        return self.pipelines[name]

    async def put(self, name: str, settings: PipelineSettings) -> tuple[LivePipeline, bool]:
        """Create or replace a pipeline. Also returns whether it is new."""
        async with self._lock(name):
            if (pipeline := self.pipelines.get(name)) is None:
                await self.store.folder.check_spelling(name)
                return await self._create(name, settings), True
            await self._change(pipeline, settings)
            return pipeline, False

    async def patch(self, name: str, patch: dict[str, Any]) -> LivePipeline:
        """Change some settings."""
        async with self.editing(name) as pipeline:
            await self._change(pipeline, pipeline.stored.settings.patched(patch))
            return pipeline

    async def succeed(
        self, name: str, old_id: str, model: str, model_id: str, *, from_use: bool = False
    ) -> None:
        """Swap to a model that was made from another, if the pipeline still runs that one."""
        async with self.editing(name) as pipeline:
            if pipeline.model is None or pipeline.model.id != old_id:
                raise ConflictError(f'Pipeline "{name}" no longer runs the model that was adapted.')
            held = await self._models.hold(model, name)
            try:
                if held.id != model_id:
                    raise ConflictError(f'Model "{model}" was replaced before the swap.')
                await self._change(
                    pipeline, pipeline.stored.settings.patched({"model": model}), from_use=from_use
                )
            finally:
                self._models.release(held, name)

    async def rollback(self, name: str) -> LivePipeline:
        """Swap back to the model before the last swap."""
        async with self.editing(name) as pipeline:
            if (previous := pipeline.stored.previous) is None:
                raise ConflictError(f'Pipeline "{name}" has had no other model.')
            if name not in self.rollbacks_to(previous.name):
                raise ConflictError(f'Model "{previous.name}" has been replaced or deleted since the swap.')
            await self._change(pipeline, pipeline.stored.settings.patched({"model": previous.name}))
            return pipeline

    async def unlearn(self, name: str) -> LivePipeline:
        """Swap back to the model of the last calibration."""
        async with self.editing(name) as pipeline:
            if (calibrated := pipeline.stored.calibrated) is None:
                raise ConflictError(f'Pipeline "{name}" has learned nothing from use since its calibration.')
            if (found := self._models.find(calibrated.name)) is None or found.id != calibrated.model_id:
                raise ConflictError(f'The file of model "{calibrated.name}" is gone. Calibrate again.')
            await self._change(pipeline, pipeline.stored.settings.patched({"model": calibrated.name}))
            return pipeline

    def rollbacks_to(self, model: str) -> list[str]:
        """The pipelines whose rollback returns to this model, as it is stored now."""
        stored = self._models.find(model)
        wanted = stored and ModelRef(name=stored.name, model_id=stored.id)
        return [name for name, each in self.pipelines.items() if wanted and each.stored.previous == wanted]

    async def overrule(
        self, pipeline: LivePipeline, components: ComponentSet, overrules: tuple[Overrule, ...]
    ) -> None:
        """While `editing`: store the overrules, and put them and these components in force."""
        stored = pipeline.stored.model_copy(update={"overrules": overrules})
        await self.store.save(pipeline.name, stored)
        pipeline.stored, pipeline.components = stored, components
        with contextlib.suppress(UnavailableError):  # The next runner starts with them.
            await components.fade_in(pipeline.running(), overrules)

    @contextlib.asynccontextmanager
    async def editing(self, name: str) -> AsyncIterator[LivePipeline]:
        """The pipeline, with no other edit under way."""
        async with self._lock(name):
            yield self.get(name)

    async def arm(self, name: str, ticket: str | None = None) -> LivePipeline:
        """Allow commands once any edit is over, unless a disarm has come by then, or came after `ticket`."""
        pipeline = self.get(name)
        ticket = ticket or pipeline.arming.ticket
        async with self._lock(name):
            if pipeline.is_closed:
                raise ConflictError(f'Pipeline "{name}" has been deleted.')
            if self._is_cued(pipeline.stored.settings):
                raise ConflictError(
                    f'The wearer of pipeline "{name}" is following the cues of a calibration, '
                    "which would move the hand. Finish the calibration first."
                )
            await pipeline.arming.arm(ticket)
        return pipeline

    async def disarm(self, pipelines: Collection[LivePipeline]) -> None:
        """Stop their commands at once, whatever else is under way, and then make that last."""
        for pipeline in pipelines:
            pipeline.arming.disarm()
        self.revive_all()  # One may have been armed for another model than it now has.
        stored = (pipeline for pipeline in pipelines if pipeline not in self._being_created)
        for failure in await asyncio.gather(*(each.arming.save() for each in stored), return_exceptions=True):
            if failure is not None:
                raise failure

    def everyone(self, stream: Mapping[str, Any] | None = None) -> list[LivePipeline]:
        """With those that are being created. With a `stream`'s summary, only those that may read it."""
        every = [*self.pipelines.values(), *self._being_created]
        return [each for each in every if stream is None or _reads(each.stored.settings, stream)]

    async def disarm_for_cues(self, stream: Mapping[str, Any]) -> Callable[[], None]:
        """Disarm every pipeline on a stream, and let none be armed until what this returns is called."""
        self._cued_streams.append(stream)
        try:
            await self.disarm(self.everyone(stream))
        except BaseException:
            self._cued_streams.remove(stream)
            raise
        return lambda: self._cued_streams.remove(stream)

    async def delete(self, name: str) -> None:
        """Remove a pipeline, or a damaged file."""
        async with self._lock(name):
            pipeline = None if name in self.store.folder.damaged else self.get(name)
            await self.store.delete(name)
            if pipeline is not None:
                del self.pipelines[name]
                await self._discard(pipeline)

    def go_safe(self) -> None:
        """Send every pipeline's last message, before the service closes its connections."""
        for pipeline in self.pipelines.values():
            pipeline.go_safe()

    async def close(self) -> None:
        """Complete the recordings, and end the outputs and the engines."""
        pipelines = list(self.pipelines.values())
        with contextlib.suppress(TimeoutError):  # The engine may be frozen, or the disk may hang.
            async with asyncio.timeout(_CLOSING_S):
                await asyncio.gather(
                    *(pipeline.close("the service was stopped", resumes=True) for pipeline in pipelines)
                )
        await close_outputs([output for pipeline in pipelines for output in pipeline.audience.outputs])
        await self.engines.close()

    def revive_all(self) -> None:
        """Try again to start the pipelines that have no runner."""
        for pipeline in self.pipelines.values():
            if pipeline.runner is None:
                in_background(self._revive(pipeline))

    def engine_ready(self) -> None:
        self.revive_all()

    def engine_lost(self, engine: Supervisor) -> None:
        for pipeline in self.everyone():
            if self.engines.home(pipeline.name, pipeline.stored.settings.device) is engine:
                was_running = pipeline.runner is not None
                pipeline.detach(engine.problem)
                if was_running:
                    pipeline.disarm_if_manual()

    def _is_cued(self, settings: PipelineSettings) -> bool:
        return any(_reads(settings, stream) for stream in self._cued_streams)

    def _lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    def _new(self, name: str, stored: StoredPipeline) -> LivePipeline:
        metrics = self._metrics.add_pipeline(name)
        return LivePipeline(name, stored, self.store, metrics, self._refit_tools, self._lock(name))

    async def _create(self, name: str, settings: PipelineSettings) -> LivePipeline:
        if len(self.pipelines) + len(self._being_created) >= self._config.max_pipelines:
            raise TooManyError(
                f"The limit is {self._config.max_pipelines} pipelines. Delete one, "
                "or raise NERVELANE_MAX_PIPELINES."
            )
        pipeline = self._new(name, StoredPipeline(settings=settings))
        pipeline.arming.restore(Terms())
        self._being_created.add(pipeline)
        try:
            await self._apply(pipeline, pipeline.stored)
            was_armed = pipeline.arming.is_armed
            await pipeline.arming.save()
            await self.store.save(name, pipeline.stored)
        except BaseException:
            await self._discard(pipeline)
            raise
        finally:
            self._being_created.remove(pipeline)
        if was_armed and not pipeline.arming.is_armed:
            pipeline.arming.save_later()
        self.pipelines[name] = pipeline
        pipeline.watchdog.start()
        self.revive_all()
        return pipeline

    async def _change(
        self, pipeline: LivePipeline, settings: PipelineSettings, *, from_use: bool = False
    ) -> None:
        before, old_model = pipeline.stored, pipeline.model
        previous, calibrated = before.previous, before.calibrated
        if old_model is not None and settings.model != old_model.name:
            previous = ModelRef(name=old_model.name, model_id=old_model.id)
        if settings.model != before.settings.model:
            new = self._models.find(settings.model or "")
            has_learned = from_use or (new is not None and new.description["updates_from_use"])
            calibrated = (calibrated or previous) if has_learned else None
        # A rollback finds its overrules again. Those of older models go, once it is known which model runs.
        known = (old_model and old_model.id, before.previous and before.previous.model_id)
        overrules = tuple(each for each in before.overrules if old_model is None or each.model_id in known)
        stored = StoredPipeline(
            settings=settings, previous=previous, calibrated=calibrated, overrules=overrules
        )
        await self._apply(pipeline, stored, save=True)

    async def _revive(self, pipeline: LivePipeline) -> None:
        async with self._lock(pipeline.name):
            if (
                pipeline.runner is None
                and self.pipelines.get(pipeline.name) is pipeline
                and not pipeline.is_closed
            ):
                try:
                    await self._apply(pipeline, pipeline.stored)
                except NervelaneError as error:
                    pipeline.problem = str(error)
                    log.warning("Not running: %s", error, extra={"pipeline": pipeline.name})

    async def _apply(self, pipeline: LivePipeline, stored: StoredPipeline, *, save: bool = False) -> None:
        """Make the engine, the outputs and, with `save`, the file follow `stored`, or undo each step."""
        name, before = pipeline.name, pipeline.stored
        async with contextlib.AsyncExitStack() as undo:
            model = await self._hold_model(stored.settings.model, name)
            undo.callback(self._models.release, model, name)
            listener = await self._hold_model(stored.settings.switch_model, name)
            undo.callback(self._models.release, listener, name)
            is_there = stored.calibrated and self._models.find(stored.calibrated.name)
            calibrated = await self._hold_model(is_there.name if is_there else None, name)
            undo.callback(self._models.release, calibrated, name)
            if model is not None:
                pipeline.arming.check(stored.settings, model)
                stored.settings.check_model(model)
                stored.settings.check_switch(model, listener)
            components = await self._components(pipeline, stored.settings, model)
            current = pipeline.audience.outputs
            outputs = await open_outputs(stored.settings.outputs, current, name, self._config)
            undo.push_async_callback(close_outputs, [out for out in outputs if out not in current])
            if save:
                await self.store.save(name, stored)
                undo.push_async_callback(self.store.save, name, before)
            undo.callback(self.engines.leave, name, but=before.settings.device)
            runner = await self._run(pipeline, stored, model, components)
            undo.pop_all()

        self.engines.leave(name, but=stored.settings.device)
        self._release_models(pipeline)
        pipeline.listener, pipeline.calibrated = listener, calibrated
        if self._is_cued(stored.settings) and pipeline.arming.is_armed:
            pipeline.arming.disarm("Disarmed for a calibration")
            pipeline.arming.save_later()
        pipeline.adopt(stored, model, components, runner)
        await close_outputs(pipeline.audience.replace_outputs(outputs, pipeline.watchdog.farewell()))

    def _release_models(self, pipeline: LivePipeline) -> None:
        for model in (pipeline.model, pipeline.listener, pipeline.calibrated):
            self._models.release(model, pipeline.name)

    async def _hold_model(self, name: str | None, holder: str) -> StoredModel | None:
        try:
            return await self._models.hold(name, holder) if name else None
        except NotFoundError as error:
            raise RefusalError(str(error)) from None

    async def _components(
        self, pipeline: LivePipeline, settings: PipelineSettings, model: StoredModel | None
    ) -> ComponentSet | None:
        """A refit holds for one model on one source."""
        if model is None:
            return None
        if model is not pipeline.model:
            return await asyncio.to_thread(ComponentSet.of, model, self._models.folder.path(model.name))
        found = pipeline.components
        return found if settings.source == pipeline.stored.settings.source else found and found.as_trained()

    async def _run(
        self,
        pipeline: LivePipeline,
        stored: StoredPipeline,
        model: StoredModel | None,
        components: ComponentSet | None,
    ) -> RemoteRunner:
        """A runner with this model: the pipeline's own, or a new one that nobody hears yet."""
        engine, runner = await self.engines.ready(pipeline.name, stored.settings.device), pipeline.runner
        removal = components.removal(stored.overrules, fade_ms=0) if components else None
        file = protocol.ModelFile(model.name, self._models.path(model.name), removal) if model else None
        if runner is None or stored.settings.needs_restart(pipeline.stored.settings):
            name = stored.settings.switch_model
            listener = protocol.ModelFile(name, self._models.path(name), None) if name else None
            start = protocol.Start(pipeline.update_to(stored), file, pipeline.switch.state, listener)
            runner = await RemoteRunner.start(engine, start)
        elif file is not None and model is not None and model is not pipeline.model:
            pipeline.watchdog.model_names.setdefault(model.id, model.name)
            try:
                await runner.ask(protocol.Swap(file))
            except NoAnswerError:
                # The engine might still swap, after the caller was told that it didn't.
                pipeline.detach("A swap got no answer, so the pipeline starts again.")
                self.revive_all()
                raise
            log.info('Swapped to model "%s"', model.name, extra={"pipeline": pipeline.name})
        if not runner.is_alive:
            raise UnavailableError(engine.problem)
        return runner

    async def _discard(self, pipeline: LivePipeline) -> None:
        pipeline.go_safe()
        pipeline.arming.disarm("Disarmed for good")
        with contextlib.suppress(StorageError):
            await pipeline.arming.save()
        await pipeline.close("its pipeline was deleted")
        self.engines.leave(pipeline.name)
        self._release_models(pipeline)
        with contextlib.suppress(StorageError):
            await self.store.forget_switch(pipeline.name)
        self._metrics.remove_pipeline(pipeline.name)
        await close_outputs(pipeline.audience.outputs)


def _reads(settings: PipelineSettings, stream: Mapping[str, Any]) -> bool:
    return settings.source.properties.items() <= stream.items()
