"""Markers that come by REST, as from the console's stimuli, on their way to an LSL stream."""

import asyncio
from typing import Annotated, Any

from pydantic import Field, FiniteFloat, StringConstraints

from nervelane.pipelines.common.settings import Settings
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.markers import HISTORY_S
from nervelane.pipelines.lsl.player import STIMULI_SUFFIX, STIMULI_TYPE, open_outlet
from nervelane.service.common.errors import RefusalError
from nervelane.service.common.replies import Reply
from nervelane.service.runtime.pipeline import LivePipeline

_MOST_OUTLETS = 16


class Marker(Settings):
    """Something that was shown."""

    text: Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]+$", max_length=8192)]
    time: FiniteFloat | None = None
    """When, on the clock of `/v1/time`. By default, now."""


class Stimuli(Settings):
    """With no markers, this only opens their stream."""

    markers: tuple[Marker, ...] = Field((), max_length=64)


class StimuliStatus(Reply):
    """Where the markers go."""

    stream: str
    """The LSL stream's name, for the `markers` of a pipeline or a recording."""


class StimulusOutlets:
    """One for each amplifier, so that all its pipelines and recordings can have the same markers."""

    def __init__(self) -> None:
        self._outlets: dict[str, Any] = {}
        """By name, with the one used last at the end."""
        self._opening = asyncio.Lock()

    async def send(self, pipeline: LivePipeline, stimuli: Stimuli) -> StimuliStatus:
        """It asks the engine only until the stream's name is known, so that no flash waits for it."""
        now = library.now()
        stamps = [now if marker.time is None else marker.time for marker in stimuli.markers]
        if any(abs(stamp - now) >= HISTORY_S for stamp in stamps):
            raise RefusalError(
                f"A marker's time must be within {HISTORY_S:g} s of that of /v1/time, {now:.1f}."
            )
        known = pipeline.runner.status.stream if pipeline.runner and stimuli.markers else None
        stream = known or await pipeline.stream()
        outlet = await self._outlet(name := stream["name"] + STIMULI_SUFFIX)
        for marker, stamp in zip(stimuli.markers, stamps, strict=True):
            outlet.push_sample([marker.text], stamp)
        return StimuliStatus(stream=name)

    async def _outlet(self, name: str) -> Any:
        async with self._opening:
            self._outlets[name] = self._outlets.pop(name, None) or await asyncio.to_thread(
                open_outlet, name, STIMULI_TYPE, 1, 0, "string", label=["marker"]
            )
            for old in list(self._outlets)[:-_MOST_OUTLETS]:
                await asyncio.to_thread(self._outlets.__delitem__, old)  # Closing it waits for its threads.
            return self._outlets[name]
