"""All pipelines: creating, changing and removing them, and bringing them back after any restart."""

import asyncio
import contextlib
import itertools
import logging
import weakref
from collections.abc import AsyncIterator
from typing import Any

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.settings import did_you_mean
from nervelane.service.background import in_background
from nervelane.service.config import Config
from nervelane.service.errors import ConflictError, NoAnswerError, NotFoundError, RefusalError, TooManyError
from nervelane.service.jobs.errands import Errands
from nervelane.service.metrics import Metrics
from nervelane.service.outputs import close_outputs, open_outputs
from nervelane.service.processes.child import Child
from nervelane.service.processes.engines import Engines
from nervelane.service.runtime.cleaning import ComponentSet
from nervelane.service.runtime.pipeline import LivePipeline
from nervelane.service.runtime.refits import Workshop
from nervelane.service.store.folder import Folder
from nervelane.service.store.models import Models, StoredModel
from nervelane.service.store.pipelines import ModelRef, PipelineStore, StoredPipeline
from nervelane.service.store.settings import PipelineSettings

log = logging.getLogger(__name__)


class Manager:
    """An edit takes effect in full, or leaves the pipeline and its file as they were."""

    def __init__(self, config: Config, models: Models, metrics: Metrics, first_engine: Child | None) -> None:
        self._config, self._models, self._metrics = config, models, metrics
        self.store = PipelineStore(config.data_dir)
        self.engines = Engines(config, self, first_engine)
        self._workshop = Workshop(Errands(config), models.folder, Folder(config.data_dir / "refits"))
        self.pipelines: dict[str, LivePipeline] = {}
        self._by_key: dict[int, LivePipeline] = {}
        self._keys = itertools.count()
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._being_created = 0

    async def load(self) -> None:
        """Bring back the stored pipelines. One whose model or output fails says so, and stays safe."""
        for name, stored, armed in await self.store.load():
            pipeline = self.pipelines[name] = self._new(name, stored)
            pipeline.watchdog.armed = armed and stored.settings.rearm == "auto"
            pipeline.watchdog.start()
            if armed and not pipeline.watchdog.armed:
                with contextlib.suppress(NervelaneError):
                    await pipeline.disarm()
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
                return await self._create(name, settings), True
            await self._change(pipeline, settings)
            return pipeline, False

    async def patch(self, name: str, patch: dict[str, Any]) -> LivePipeline:
        """Change some settings."""
        async with self.editing(name) as pipeline:
            await self._change(pipeline, pipeline.stored.settings.patched(patch))
            return pipeline

    async def succeed(self, name: str, old_id: str, model: str, model_id: str) -> None:
        """Swap to a model that was made from another, if the pipeline still runs that one."""
        async with self.editing(name) as pipeline:
            if pipeline.model is None or pipeline.model.id != old_id:
                raise ConflictError(f'Pipeline "{name}" no longer runs the model that was adapted.')
            held = await self._models.hold(model, name)
            try:
                if held.id != model_id:
                    raise ConflictError(f'Model "{model}" was replaced before the swap.')
                await self._change(pipeline, pipeline.stored.settings.patched({"model": model}))
            finally:
                self._models.release(held, name)

    async def rollback(self, name: str) -> LivePipeline:
        """Swap back to the model before the last swap."""
        async with self.editing(name) as pipeline:
            if (previous := pipeline.stored.previous) is None:
                raise ConflictError(f'Pipeline "{name}" has had no other model.')
            if not any((m.name, m.id) == (previous.name, previous.model_id) for m in self._models.all()):
                raise ConflictError(f'Model "{previous.name}" has been replaced or deleted since the swap.')
            await self._change(pipeline, pipeline.stored.settings.patched({"model": previous.name}))
            return pipeline

    @contextlib.asynccontextmanager
    async def editing(self, name: str) -> AsyncIterator[LivePipeline]:
        """The pipeline, with no other edit under way."""
        async with self._lock(name):
            yield self.get(name)

    async def arm(self, name: str) -> LivePipeline:
        """Allow commands."""
        pipeline = self.get(name)
        await pipeline.arm(self._lock(name))
        return pipeline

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
            pipeline.close()

    async def close(self) -> None:
        """End the outputs and the engines."""
        self.go_safe()
        await close_outputs([output for pipeline in self.pipelines.values() for output in pipeline.outputs])
        await self.engines.close()
        await self._workshop.errands.close()

    def revive_all(self) -> None:
        """Try again to start the pipelines that have no runner."""
        for pipeline in self.pipelines.values():
            if pipeline.key is None:
                in_background(self._revive(pipeline))

    def engine_ready(self, device: int) -> None:
        self.revive_all()

    def engine_lost(self, device: int, problem: str) -> None:
        # One that is being created has a runner before it has a name here.
        for pipeline in {*self.pipelines.values(), *self._by_key.values()}:
            if pipeline.stored.settings.device == device:
                was_running = pipeline.key is not None
                self._detach(pipeline, problem)
                if was_running:
                    pipeline.disarm_if_manual()

    def engine_event(self, event: dict[str, Any]) -> None:
        if (pipeline := self._by_key.get(event["key"])) is not None:
            pipeline.handle(event)

    def _lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    def _new(self, name: str, stored: StoredPipeline) -> LivePipeline:
        metrics = self._metrics.add_pipeline(name)
        return LivePipeline(name, stored, self.store, metrics, self._workshop, self._lock(name))

    async def _create(self, name: str, settings: PipelineSettings) -> LivePipeline:
        if len(self.pipelines) + self._being_created >= self._config.max_pipelines:
            raise TooManyError(
                f"The limit is {self._config.max_pipelines} pipelines. Delete one, "
                "or raise NERVELANE_MAX_PIPELINES."
            )
        pipeline = self._new(name, StoredPipeline(settings=settings))
        pipeline.watchdog.armed = True
        self._being_created += 1
        try:
            await self._apply(pipeline, pipeline.stored)
            await self.store.set_armed(name, True)
            await self.store.save(name, pipeline.stored)
        except BaseException:
            await self._discard(pipeline)
            raise
        finally:
            self._being_created -= 1
        self.pipelines[name] = pipeline
        pipeline.watchdog.start()
        self.revive_all()
        return pipeline

    async def _change(self, pipeline: LivePipeline, settings: PipelineSettings) -> None:
        before, old_model = pipeline.stored, pipeline.model
        previous = before.previous
        if old_model is not None and settings.model != old_model.name:
            previous = ModelRef(name=old_model.name, model_id=old_model.id)
        # A rollback finds its overrules again. Those of older models go, once it is known which model runs.
        known = (old_model and old_model.id, before.previous and before.previous.model_id)
        overrules = tuple(each for each in before.overrules if old_model is None or each.model_id in known)
        stored = StoredPipeline(settings=settings, previous=previous, overrules=overrules)
        await self._apply(pipeline, stored, save=True)

    async def _revive(self, pipeline: LivePipeline) -> None:
        async with self._lock(pipeline.name):
            if (
                pipeline.key is None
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
            model = await self._hold_model(stored.settings, name)
            undo.callback(self._models.release, model, name)
            self._check(pipeline, stored.settings, model)
            components = await self._components(pipeline, stored.settings, model)
            outputs = await open_outputs(stored.settings.outputs, pipeline.outputs, name)
            undo.push_async_callback(close_outputs, [out for out in outputs if out not in pipeline.outputs])
            if save:
                await self.store.save(name, stored)
                undo.push_async_callback(self.store.save, name, before)
            await self._run(pipeline, stored, model, components)
            undo.pop_all()

        self._models.release(pipeline.model, name)
        pipeline.adopt(stored, model, components)
        await close_outputs(pipeline.replace_outputs(outputs))

    async def _hold_model(self, settings: PipelineSettings, holder: str) -> StoredModel | None:
        try:
            return await self._models.hold(settings.model, holder) if settings.model else None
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

    def _check(self, pipeline: LivePipeline, settings: PipelineSettings, model: StoredModel | None) -> None:
        if model is None:
            return
        old = pipeline.model
        if old and pipeline.watchdog.armed and old.meaning != model.meaning:
            raise ConflictError(
                f'Model "{model.name}" has other classes or controls than "{old.name}", '
                "and the controller may not expect them. Disarm the pipeline, swap, and arm it again."
            )
        settings.check_model(model)

    async def _run(
        self,
        pipeline: LivePipeline,
        stored: StoredPipeline,
        model: StoredModel | None,
        components: ComponentSet | None,
    ) -> None:
        engine = await self.engines.ready(stored.settings.device)
        restart = pipeline.key is None or stored.settings.needs_restart(pipeline.stored.settings)
        if not restart and (model is None or model is pipeline.model):
            return
        model_file = await self._models.folder.read(model.name) if model else b""
        cleaning = {"cleaning": components and components.order(stored.overrules, fade_ms=0)}
        if restart:
            key = next(self._keys)
            await engine.request({**pipeline.command("start", stored), **cleaning, "key": key}, model_file)
            self._detach(pipeline, "Looking for the stream.")
            pipeline.engine, pipeline.key, self._by_key[key] = engine, key, pipeline
            if pipeline.take is not None:
                in_background(pipeline.take.resume())
        elif model is not None:
            pipeline.watchdog.model_names.setdefault(model.id, model.name)
            try:
                await engine.request({**pipeline.command("swap", stored), **cleaning}, model_file)
            except NoAnswerError:
                # The engine might still swap, after the caller was told that it didn't.
                self._detach(pipeline, "A swap got no answer, so the pipeline starts again.")
                self.revive_all()
                raise
            log.info('Swapped to model "%s"', model.name, extra={"pipeline": pipeline.name})

    def _detach(self, pipeline: LivePipeline, problem: str) -> None:
        if pipeline.key is not None:
            del self._by_key[pipeline.key]
        pipeline.detach(problem)

    async def _discard(self, pipeline: LivePipeline) -> None:
        if pipeline.key is not None:
            del self._by_key[pipeline.key]
        pipeline.close()
        self._models.release(pipeline.model, pipeline.name)
        self._metrics.remove_pipeline(pipeline.name)
        await close_outputs(pipeline.outputs)
