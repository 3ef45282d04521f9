"""Keeps the history of use: what all pipelines have counted goes to the disk a few times a minute."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterable
from datetime import date, datetime

from pydantic import Field

from nervelane.pipelines.common.settings import Settings, Text
from nervelane.service.common.background import in_background
from nervelane.service.common.errors import StorageError
from nervelane.service.common.replies import Reply
from nervelane.service.runtime.pipeline import LivePipeline
from nervelane.service.store.history import HistoryStore

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 2.0
_MOST_LOOKS_A_SECOND = 32
_WRITE_EVERY_S = 20.0


class Count(Reply):
    """How often something began, and how long it lasted in all."""

    count: int
    seconds: float


class CommandCount(Count):
    """Of one gesture, or of one of a regression's velocities."""

    mean_speed: float | None
    """As a share of the full speed. A model without a speed has 1."""


class CalibrationNote(Reply):
    """A calibration that was recorded."""

    time: datetime
    gestures: list[str]
    cues: int


class PracticeScore(Settings):
    """A run of reaching for targets."""

    model: Text | None = None
    targets: int = Field(ge=1, le=1000)
    reached: int = Field(ge=0, le=1000)
    mean_s: float | None = Field(None, ge=0, le=3600)
    """The mean time to a target that was reached."""
    efficiency: float | None = Field(None, ge=0, le=1)
    """The straight way, over the way that was taken."""


class PracticeNote(PracticeScore, Reply):
    """The same, with its time."""

    time: datetime


class Day(Reply):
    """One day of a pipeline's use, by the service's clock."""

    day: date
    worn_s: float
    """While samples arrived for a model. That includes the time asleep and disarmed."""
    asleep_s: float
    disarmed_s: float
    commands: dict[str, CommandCount]
    rejections: dict[str, Count]
    """By the reason that held commands back."""
    faults_s: dict[str, float]
    """For how long each electrode was faulty."""
    drift: float | None
    """The mean score."""
    updates: int
    """How often the model learned from use."""
    calibrations: list[CalibrationNote]
    practice: list[PracticeNote]


class History:
    """A disk that fails costs the history of that time, and nothing else."""

    def __init__(self, store: HistoryStore, pipelines: Callable[[], Iterable[LivePipeline]]) -> None:
        self.store, self._pipelines = store, pipelines
        self._seen: set[LivePipeline] = set()
        self._task: asyncio.Task[None] | None = None
        self._problem: str | None = None

    def start(self) -> None:
        """Look at the pipelines from now on."""
        self._task = in_background(self._run())

    async def write(self) -> None:
        """Store all that was counted so far, also by pipelines that have since been deleted."""
        pipelines, self._seen = self._seen.union(self._pipelines()), set()
        taken = [each.usage.take(date.today().isoformat()) for each in pipelines]
        sums, events = [row for own, _ in taken for row in own], [row for _, own in taken for row in own]
        try:
            if sums or events:
                await self.store.add(sums, events)
                self._problem = None
        except StorageError as error:
            if str(error) != self._problem:
                log.error("%s", error)
            self._problem = str(error)

    async def close(self) -> None:
        """Store the rest."""
        if self._task is not None:
            self._task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self._task
        await self.write()

    async def _run(self) -> None:
        while True:
            looked_s = 0.0
            while looked_s < _WRITE_EVERY_S:
                looked_s += await self._look_at_each()
            await asyncio.shield(self.write())

    async def _look_at_each(self) -> float:
        """One after another, since asking hundreds at once would hold up decisions. Returns the seconds."""
        clock, pipelines = asyncio.get_running_loop().time, list(self._pipelines())
        start, round_s = clock(), max(_LOOK_EVERY_S, len(pipelines) / _MOST_LOOKS_A_SECOND)
        self._seen.update(pipelines)
        for number, pipeline in enumerate(pipelines, 1):
            await asyncio.sleep(start + round_s * number / len(pipelines) - clock())
            if pipeline.runner is not None and pipeline.usage.is_on and pipeline.watchdog.has_signal:
                pipeline.usage.look(pipeline.runner.status, round_s)
                pipeline.runner.refresh()  # For the next look, so that no engine is waited for.
        await asyncio.sleep(start + round_s - clock())
        return round_s
