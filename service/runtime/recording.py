"""A live recording, as the service sees it. The engine writes the file."""

import asyncio
import itertools
import logging
import time
from collections import Counter
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import StringConstraints, ValidationError

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common.settings import Settings
from nervelane.pipelines.engine import protocol
from nervelane.pipelines.lsl.discovery import MarkerSource
from nervelane.service.common.background import in_background
from nervelane.service.common.errors import ConflictError, StorageError, UnavailableError
from nervelane.service.processes.remote_runner import RemoteRunner
from nervelane.service.store.folder import Name
from nervelane.service.store.recordings import Recordings

log = logging.getLogger(__name__)

RecordingName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,53}$")]
CalibrationState: TypeAlias = Literal["cueing", "waiting", "review", "finished", "failed"]

_REACTION_S = 0.7


class RecordingRequest(Settings):
    """What to record."""

    pipeline: Name
    name: RecordingName | None = None
    """By default the pipeline's, with the time. `.xdf` is added if it is missing."""
    markers: MarkerSource | None = None
    """The stream of labels. By default the pipeline's markers, or else the cues or the amplifier's own."""


class LiveRecording:
    """When the pipeline gets a new runner, as after any restart, it goes on in a numbered file."""

    def __init__(self, settings: RecordingRequest, store: Recordings, *, is_cued: bool = False) -> None:
        """One that `is_cued` gets its labels from `label`, and has only one file."""
        self._settings, self._store, self._is_cued = settings, store, is_cued
        default = f"{settings.pipeline[:30]}-{time.strftime('%Y%m%d-%H%M%S')}"
        self._stem = (settings.name or default).removesuffix(".xdf")
        self.name = f"{self._stem}.xdf"
        """Of the latest file."""
        self.names: set[str] = set()
        """Of all its files."""
        self.is_over = self._is_wanted = False
        self.problem: str | None = None
        """Why it ended early."""
        self._runner: RemoteRunner | None = None
        """The one that writes the open file."""
        self._changing = asyncio.Lock()
        self._numbers, self._trials = itertools.count(2), itertools.count()
        self._cue: dict[str, Any] | None = None
        self._repetitions: Counter[str] = Counter()
        self._engine_states: dict[int | None, str] = {}
        self._last_state: str | None = None

    @classmethod
    async def interrupted(cls, pipeline: str, store: Recordings) -> "LiveRecording | None":
        """The one that was under way when the service ended. It waits for `resume`."""
        try:
            request = RecordingRequest.model_validate_json(await store.wanted(pipeline) or b"")
        except ValidationError:
            return None
        recording = cls(request, store)
        recording.names.add(recording.name)
        recording._is_wanted = True
        return recording

    async def start(self, runner: RemoteRunner) -> None:
        """Returns when the file is open. If it raises, there is no file."""
        async with self._changing:
            try:
                if not self._is_cued:
                    request = self._settings.model_copy(update={"name": self._stem})
                    await self._store.want(request.pipeline, request.model_dump_json().encode())
                    self._is_wanted = True
                await self._open(self.name, runner)
            except BaseException:
                self.is_over = True
                await self._give_up()
                raise

    async def resume(self, runner: RemoteRunner) -> None:
        """Go on in the next file whose name is free."""
        async with self._changing:
            while not self.is_over and self._runner is None:
                name = f"{self._stem}-{next(self._numbers)}.xdf"
                try:
                    await self._open(name, runner)
                except ConflictError:
                    self.names.add(name)
                    continue
                except UnavailableError:
                    return  # The engine is gone again, and its successor will resume.
                except NervelaneError as error:
                    self.is_over = True
                    await self._close_file(f"The recording ended early, since it could not go on. {error}")
                    await self._give_up()

    async def runner_stopped(self, stopping: "asyncio.Task[str | None]") -> None:
        """Its runner has ended, and so has the file. See `RemoteRunner.stop`."""
        async with self._changing:
            self.is_over |= self._is_cued
            if self._runner is not None and not self._runner.is_alive:
                await self._close_file(await stopping)

    async def stop(self, problem: str | None = None, *, resumes: bool = False) -> None:
        """Returns when the file is complete. With a `problem`, it was not the user who ended it.

        One that `resumes` goes on when the service starts again.
        """
        async with self._changing:
            if not resumes:
                await self._give_up()
            if self._runner is not None:
                try:
                    problem = await self._runner.ask(protocol.EndRecording()) or problem
                except NervelaneError as error:
                    problem = problem or f"The recording ended early. {error} What was written is kept."
                await self._close_file(problem)
            self.is_over = True

    def fail(self, problem: str) -> None:
        """The engine writes no more."""
        in_background(self.stop(problem))

    def expect(self, report: protocol.Report) -> None:
        """Take the hops that the engine has just reported."""
        self._engine_states = {decision.sample: decision.state for decision, _ in report.hops}

    def note(self, message: dict[str, Any]) -> None:
        """Have a message recorded if it is the watchdog's own word, and not the engine's."""
        expected = self._engine_states.get(message["sample"]) if message["fresh"] else self._last_state
        self._last_state = message["state"]
        if message["state"] != expected and self._runner is not None:
            self._runner.tell(protocol.RecordMessage(message))

    def label(self, time_s: float, trial: dict[str, Any]) -> None:
        """Have a trial recorded, or changed."""
        if self._runner is not None:
            self._runner.tell(protocol.RecordTrial(time_s, trial))

    def cue(self, label: str, start: float, stop: float) -> None:
        """The wearer got a cue outside a calibration. It is a label, unless the user named other ones."""
        if self._settings.markers is not None:
            return
        last = self._cue
        if last is not None and last["stop"] > start:
            self.label(start, last | {"stop": start})
        repetition = self._repetitions[label]
        self._repetitions[label] += 1
        reaction_s = min(_REACTION_S, (stop - start) / 2)
        self._cue = {"trial": next(self._trials), "label": label, "repetition": repetition}
        self._cue |= {"start": start + reaction_s, "stop": stop}
        self.label(start, self._cue)

    async def _open(self, name: str, runner: RemoteRunner) -> None:
        path = await self._store.begin(name, self._settings.pipeline)
        try:
            await runner.ask(protocol.Record(path, self._settings.markers, self._is_cued))
        except BaseException as error:
            runner.tell(protocol.EndRecording())
            await self._store.abandon(name)
            if isinstance(error, NervelaneError) and runner.is_alive:
                raise StorageError(str(error)) from None
            raise
        self.name, self._runner, self._cue = name, runner, None
        self.names.add(name)

    async def _give_up(self) -> None:
        if self._is_wanted:
            self._is_wanted = False
            try:
                await self._store.want(self._settings.pipeline, None)
            except StorageError as error:
                log.error("A restart would resume %s. %s", self.name, error)

    async def _close_file(self, problem: str | None) -> None:
        self._runner, self.problem = None, problem
        if problem:
            log.error("%s: %s", self.name, problem, extra={"pipeline": self._settings.pipeline})
        await self._store.end(self.name, self._settings.pipeline, problem)
