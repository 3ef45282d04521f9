"""All calibrations and cue outlets. A stream has one wearer, and so one cue at a time."""

import asyncio
import functools
import threading

from nervelane.pipelines.channels.montage import looks_like_eeg
from nervelane.pipelines.engine.protocol import OpenStream
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.discovery import Discovery
from nervelane.pipelines.lsl.markers import MarkerFeed
from nervelane.service.calibration.calibration import Calibration
from nervelane.service.calibration.cues import CueOutlet
from nervelane.service.calibration.plan import (
    USUAL_EFFORTS,
    USUAL_EVERYDAY_S,
    USUAL_POSITIONS,
    CalibrationPlan,
)
from nervelane.service.common.errors import ConflictError, NotFoundError
from nervelane.service.runtime.manager import Manager
from nervelane.service.runtime.pipeline import LivePipeline
from nervelane.service.runtime.recording import LiveRecording, RecordingRequest
from nervelane.service.store.recordings import Recordings

_MOST_OUTLETS = 16
"""Each takes two of LSL's few ports."""


class Calibrations:
    """A pipeline keeps its latest calibration until the next, or until the service stops."""

    def __init__(self, manager: Manager, recordings: Recordings) -> None:
        self._manager, self._recordings = manager, recordings
        self._outlets: dict[str, CueOutlet] = {}
        """By the signal's stream, with the one used last at the end."""
        self._running: list[Calibration] = []
        self._latest: dict[LivePipeline, Calibration] = {}
        self._starting = asyncio.Lock()

    def get(self, pipeline: LivePipeline) -> Calibration:
        """Raises `NotFoundError`."""
        if pipeline not in self._latest:
            raise NotFoundError(f'Pipeline "{pipeline.name}" has no calibration. Start one with a POST.')
        return self._latest[pipeline]

    async def start(self, pipeline: LivePipeline, plan: CalibrationPlan) -> Calibration:
        """Returns when the recording is open."""
        async with self._starting:
            stream = await pipeline.stream()
            plan = _with_defaults(plan, stream)
            outlet = await self._free_outlet(pipeline, stream["name"])
            request = RecordingRequest(pipeline=pipeline.name, name=plan.recording)
            recording = LiveRecording(request, self._recordings, is_cued=True)
            await pipeline.record(recording)
            try:
                release = await self._manager.disarm_for_cues(stream) if plan.disarm else None
            except BaseException:
                await recording.stop()
                raise
            ended = threading.Event()
            feed = MarkerFeed(plan.markers, self._discovery, ended) if plan.markers else None
            calibration = Calibration(plan, pipeline, recording, outlet, feed, ended)
            if release is not None:
                calibration.when_over(release)
            self._running.append(calibration)
            self._latest = {each: own for each, own in self._latest.items() if not each.is_closed}
            self._latest[pipeline], pipeline.calibration_state = calibration, lambda: calibration.state
            return calibration

    async def forget(self, pipeline: LivePipeline) -> None:
        """End the pipeline's calibration. Its recording stays."""
        calibration = self.get(pipeline)
        await calibration.finish()
        if self._latest.get(pipeline) is calibration:
            del self._latest[pipeline]
            pipeline.calibration_state = lambda: None

    async def prompt(self, pipeline: LivePipeline, label: str, seconds: float) -> None:
        """Send one cue, outside any calibration. It labels the stream's recordings that have no markers."""
        async with self._starting:
            stream = await pipeline.stream()
            outlet, now = await self._free_outlet(pipeline, stream["name"]), library.now()
            outlet.show(label, now, now + seconds)
            for each in self._manager.everyone(stream):
                if each.recording is not None and each.stored.settings.markers is None:
                    each.recording.cue(label, now, now + seconds)

    async def close(self) -> None:
        """Complete every recording."""
        await asyncio.gather(*(calibration.finish() for calibration in self._running))
        for outlet in self._outlets.values():
            outlet.cancel()

    @functools.cached_property
    def _discovery(self) -> Discovery:
        return Discovery()

    async def _free_outlet(self, pipeline: LivePipeline, name: str) -> CueOutlet:
        self._running = [each for each in self._running if not each.is_over]
        for other in self._running:
            if other.outlet is self._outlets.get(name) or other.pipeline is pipeline:
                raise ConflictError(
                    f'Pipeline "{other.pipeline.name}" is being calibrated. Finish that first.'
                )
        is_open = name in self._outlets
        self._outlets[name] = self._outlets.pop(name) if is_open else await asyncio.to_thread(CueOutlet, name)
        busy = [each.outlet for each in self._running]
        for old in [key for key, outlet in self._outlets.items() if outlet not in busy][:-_MOST_OUTLETS]:
            self._outlets[old].cancel()
            await asyncio.to_thread(self._outlets.__delitem__, old)  # Closing it waits for its threads.
        return self._outlets[name]


def _with_defaults(plan: CalibrationPlan, stream: OpenStream) -> CalibrationPlan:
    is_emg = stream["type"].upper() != "EEG" and not looks_like_eeg(stream["signal_labels"])
    defaults: dict[str, object] = {"everyday_s": 0.0, "positions": (), "efforts": ()}
    if is_emg and plan.markers is None:
        efforts = () if plan.levels else USUAL_EFFORTS
        defaults = {"everyday_s": USUAL_EVERYDAY_S, "positions": USUAL_POSITIONS, "efforts": efforts}
    return plan.model_copy(update={key: own for key, own in defaults.items() if getattr(plan, key) is None})
