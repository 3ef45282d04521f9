"""The engines, and which of them runs each pipeline."""

import logging
from collections import Counter

from nervelane.service.common.config import Config
from nervelane.service.common.errors import RefusalError, UnavailableError
from nervelane.service.processes.engine_process import EngineProcess
from nervelane.service.processes.supervisor import EngineListener, EngineStatus, Supervisor

log = logging.getLogger(__name__)


class Engines:
    """Device 0 always has an engine. Another device gets one when a pipeline names it.

    An engine's pipelines share its GIL, so a device gets a further engine when its others are full. Each one
    takes turns on the GPU with the rest, so there are no more than that needs. A pipeline stays with its
    engine through a restart: if it is the cause, it would take any other engine down too.
    """

    def __init__(self, config: Config, listener: EngineListener, started: EngineProcess | None) -> None:
        self._config, self._listener = config, listener
        self.first = Supervisor(0, config.backend, config, listener, started)
        self._by_device = {0: [self.first]}
        self._homes: dict[tuple[str, int], Supervisor] = {}
        """By a pipeline's name and its device."""
        self._full: set[int] = set()
        """The devices on which a further engine has failed to start."""

    @property
    def are_ready(self) -> bool:
        """The first start of a further engine doesn't count, since it holds up no running pipeline."""
        return all(
            engine.is_ready or not (engine is own[0] or engine.has_been_ready)
            for own in self._by_device.values()
            for engine in own
        )

    def describe(self) -> list[EngineStatus]:
        """As they are now."""
        return [
            engine.describe([name for (name, _), home in self._homes.items() if home is engine])
            for own in self._by_device.values()
            for engine in own
        ]

    def home(self, pipeline: str, device: int) -> Supervisor | None:
        """The engine that a pipeline has been given on this device."""
        return self._homes.get((pipeline, device))

    def leave(self, pipeline: str, *, but: int | None = None) -> None:
        """Give up a pipeline's place on every device but one."""
        for device in self._by_device.keys() - {but}:
            self._homes.pop((pipeline, device), None)

    async def ready(self, pipeline: str, device: int) -> Supervisor:
        """The pipeline's engine, once it is ready. Raises `RefusalError` if there is no such device."""
        while (engine := self.home(pipeline, device)) is None or not engine.is_ready:
            engine = engine or await self._place(pipeline, device)
            try:
                await engine.ready()
            except UnavailableError as error:
                if engine is self.first or engine.has_been_ready:
                    raise
                await self._drop(engine, error)
                if device not in self._by_device:
                    raise RefusalError(f"device: GPU {device} can't be used. {error}") from None
        return engine

    async def close(self) -> None:
        """End them all."""
        for engine in [engine for own in self._by_device.values() for engine in own]:
            await engine.close()

    async def _place(self, pipeline: str, device: int) -> Supervisor:
        if not self.first.has_been_ready:
            await self.first.ready()  # It finds out which back end there is.
        if device and self.first.backend != "cuda":
            raise RefusalError(f"device: there is no GPU {device}, since the service runs on the CPU. Use 0.")
        own, loads = self._by_device.setdefault(device, []), Counter(self._homes.values())
        engine = next((each for each in own if loads[each] < self._config.pipelines_per_engine), None)
        if engine is None and (not own or (len(own) < self._config.max_engines and device not in self._full)):
            own.append(engine := Supervisor(device, self.first.backend, self._config, self._listener))
        home = self._homes[pipeline, device] = engine or min(own, key=loads.__getitem__)
        return home

    async def _drop(self, engine: Supervisor, error: UnavailableError) -> None:
        """Forget one that has never run. Its pipelines go to the device's other engines."""
        if engine not in (own := self._by_device.get(engine.device, [])):
            return
        own.remove(engine)
        self._homes = {key: home for key, home in self._homes.items() if home is not engine}
        if not own:
            del self._by_device[engine.device]
        elif own[0].has_been_ready:
            log.warning("A further engine can't start, so the others take its pipelines. %s", error)
        self._full = (self._full | {engine.device}) & self._by_device.keys()
        await engine.close()
