"""The parts of a running service, put together."""

import asyncio

from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.discovery import Found, find_streams
from nervelane.service.calibration.calibrations import Calibrations
from nervelane.service.calibration.stimuli import StimulusOutlets
from nervelane.service.common.config import Config
from nervelane.service.jobs.kinds.base import Stores
from nervelane.service.jobs.learning import Learning
from nervelane.service.jobs.queue import JobQueue
from nervelane.service.processes.engine_process import EngineProcess
from nervelane.service.processes.workers import ServiceWorkers
from nervelane.service.runtime.bridges import Bridges
from nervelane.service.runtime.history import History
from nervelane.service.runtime.manager import Manager
from nervelane.service.runtime.metrics import Metrics
from nervelane.service.store.history import HistoryStore
from nervelane.service.store.models import Models
from nervelane.service.store.recordings import Recordings

_HELPERS = 2
"""Workers for refits, and for checking uploaded models."""


class Service:
    """What the routes work on. Make it on the running event loop."""

    def __init__(self, config: Config, first_engine: EngineProcess | None) -> None:
        library.pylsl()
        self.config = config
        self.helpers = ServiceWorkers(config, _HELPERS, "helper")
        self.models = Models(config.data_dir, self.helpers)
        self.recordings = Recordings(config.data_dir)
        self.metrics = Metrics(lambda: self.recordings.failed)
        self.manager = Manager(config, self.models, self.recordings, self.metrics, self.helpers, first_engine)
        self.jobs = JobQueue(config, Stores(self.models, self.recordings, self.manager))
        self.calibrations = Calibrations(self.manager, self.recordings)
        self.stimuli = StimulusOutlets()
        self.learning = Learning(self.manager, self.jobs, self.models, self.recordings, self.helpers)
        self.history = History(HistoryStore(config.data_dir), self.manager.pipelines.values)
        self.bridges = Bridges(config)
        self._search: asyncio.Task[list[Found]] | None = None

    async def load(self) -> None:
        """Bring back what was stored."""
        await self.models.load()
        await self.recordings.load()
        await self.jobs.load()
        await self.manager.load()
        await self.bridges.load()
        self.history.start()
        self.learning.start()

    async def streams(self) -> list[Found]:
        """The visible streams. Callers share a search, which leaves threads free to write files."""
        if self._search is None or self._search.done():
            self._search = asyncio.create_task(asyncio.to_thread(find_streams))
        return await asyncio.shield(self._search)

    async def close(self) -> None:
        """End every child process."""
        self.learning.close()
        await self.calibrations.close()
        await asyncio.gather(self.manager.close(), self.bridges.close())
        await self.history.close()
        await self.jobs.close()
        await self.helpers.close()
