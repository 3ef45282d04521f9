"""The engines: one for each GPU in use."""

from nervelane.service.common.config import Config
from nervelane.service.common.errors import RefusalError, UnavailableError
from nervelane.service.processes.engine_process import EngineProcess
from nervelane.service.processes.supervisor import EngineListener, Supervisor


class Engines:
    """Device 0 always has an engine. Another device gets one when a pipeline names it."""

    def __init__(self, config: Config, listener: EngineListener, started: EngineProcess | None) -> None:
        self._config, self._listener = config, listener
        self.first = Supervisor(0, config.backend, config, listener, started)
        self.by_device = {0: self.first}

    async def ready(self, device: int) -> Supervisor:
        """The device's engine, once it is ready. Raises `RefusalError` if there is no such device."""
        if device not in self.by_device:
            await self.first.ready()
            if self.first.backend != "cuda":
                raise RefusalError(
                    f"device: there is no GPU {device}, since the service runs on the CPU. Use 0."
                )
            if device not in self.by_device:
                self.by_device[device] = Supervisor(device, "cuda", self._config, self._listener)
        engine = self.by_device[device]
        try:
            await engine.ready()
        except UnavailableError as error:
            if engine is self.first or engine.has_been_ready:
                raise
            if self.by_device.pop(device, None):
                await engine.close()
            raise RefusalError(f"device: GPU {device} can't be used. {error}") from None
        return engine

    async def close(self) -> None:
        """End them all."""
        for engine in list(self.by_device.values()):
            await engine.close()
