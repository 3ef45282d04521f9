"""A live recording, as the service sees it. The engine writes the file."""

import contextlib
import logging
import time
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import StringConstraints

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.lsl.discovery import Selector
from nervelane.pipelines.settings import Settings
from nervelane.service.errors import ConflictError, StorageError, UnavailableError
from nervelane.service.store.recordings import Recordings
from nervelane.service.store.settings import Name

if TYPE_CHECKING:
    from nervelane.service.runtime.pipeline import LivePipeline

log = logging.getLogger(__name__)

TakeName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,53}$")]


class TakeSettings(Settings):
    """What to record."""

    pipeline: Name
    name: TakeName | None = None
    """By default the pipeline's, with the time. `.xdf` is added if it is missing."""
    markers: Selector | None = None
    """The stream of labels. By default the pipeline's markers, or else the one stream of type Markers."""


class Take:
    """When the pipeline gets a new runner, as after an engine's restart, it goes on in a numbered file."""

    def __init__(
        self, settings: TakeSettings, pipeline: "LivePipeline", store: Recordings, *, is_cued: bool = False
    ) -> None:
        """One that `is_cued` gets its labels from `label`, and has only one file."""
        self._markers, self._pipeline, self._store = settings.markers, pipeline, store
        self._is_cued = is_cued
        default = f"{pipeline.name[:30]}-{time.strftime('%Y%m%d-%H%M%S')}"
        self._stem = (settings.name or default).removesuffix(".xdf")
        self.name = f"{self._stem}.xdf"
        """Of the file that is being written."""
        self._files = 1
        self.problem: str | None = None
        self._engine_states: dict[int, str] = {}
        self._last_state: str | None = None

    async def start(self) -> None:
        """Returns when the file is open."""
        pipeline = self._pipeline
        if pipeline.take is not None:
            raise ConflictError(f'Pipeline "{pipeline.name}" is being recorded to "{pipeline.take.name}".')
        if pipeline.key is None:
            raise ConflictError(f'Pipeline "{pipeline.name}" is not running. {pipeline.problem}')
        pipeline.take = self
        try:
            await self._open()
        except BaseException:
            pipeline.take = None
            raise

    async def resume(self) -> None:
        """Go on in the next file."""
        if self._is_cued:
            self.end()
            return
        self._files += 1
        self.name = f"{self._stem}-{self._files}.xdf"
        try:
            await self._open()
        except UnavailableError:
            pass  # The engine is gone again, and its successor will resume.
        except NervelaneError as error:
            self.end(str(error))

    async def stop(self) -> None:
        """Returns when the file is complete."""
        if self._pipeline.take is self:
            with contextlib.suppress(UnavailableError):
                await self._request({"do": "finish"})
            self.end()

    def end(self, problem: str | None = None) -> None:
        """The engine writes no more."""
        if self._pipeline.take is self:
            self._pipeline.take, self.problem = None, problem
            if problem:
                log.error("%s", problem, extra={"pipeline": self._pipeline.name})

    def expect(self, hops: list[Any]) -> None:
        """Take the hops that the engine has just reported."""
        self._engine_states = {decision["sample"]: decision["state"] for decision, _ in hops}

    def note(self, message: dict[str, Any]) -> None:
        """Have a message recorded if it is the watchdog's own word, and not the engine's."""
        expected = self._engine_states.get(message["sample"]) if message["fresh"] else self._last_state
        self._last_state = message["state"]
        if message["state"] != expected:
            self._tell({"do": "note", "message": message})

    def label(self, time_s: float, trial: dict[str, Any]) -> None:
        """Have a calibration's trial recorded."""
        self._tell({"do": "label", "time": time_s, "trial": trial})

    def describe(self, name: str) -> dict[str, Any]:
        """The state of one of the files."""
        problem = self.problem if name == self.name else None
        is_open = name == self.name and self._pipeline.take is self
        state = "recording" if is_open else "failed" if problem else "stored"
        return {"state": state, "pipeline": self._pipeline.name, "problem": problem}

    async def _open(self) -> None:
        name = self.name
        path = await self._store.reserve(name, self)
        try:
            order = {"path": str(path), "markers": self._markers, "is_cued": self._is_cued}
            await self._request({"do": "record", **order})
        except NervelaneError as error:
            del self._store.takes[name]
            raise error if self._pipeline.key is None else StorageError(str(error)) from None

    def _tell(self, command: dict[str, Any]) -> None:
        engine, key = self._pipeline.engine, self._pipeline.key
        if self._pipeline.take is self and engine is not None and key is not None:
            engine.tell({**command, "key": key})

    async def _request(self, command: dict[str, Any]) -> None:
        engine, key = self._pipeline.engine, self._pipeline.key
        if engine is None or key is None:
            raise UnavailableError("The engine is restarting.")
        await engine.request({**command, "key": key})
