"""One calibration: it turns a schedule's cues into markers for the wearer and labels in a recording."""

import asyncio
import threading
from collections.abc import Callable

from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.engine.protocol import RunnerStatus
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.markers import MarkerFeed, marker_time
from nervelane.pipelines.recordings.labels import label_text
from nervelane.service.calibration.cues import CueOutlet
from nervelane.service.calibration.plan import CalibrationPlan
from nervelane.service.calibration.schedule import Cue, Schedule
from nervelane.service.common.errors import ConflictError
from nervelane.service.common.replies import Reply
from nervelane.service.runtime.pipeline import LivePipeline
from nervelane.service.runtime.recording import CalibrationState, LiveRecording

_TICK_S = 0.02
_STATUS_EVERY_S = 0.25
_ABANDONED_S = 600.0
"""Without a cue for this long, it finishes by itself, so that a forgotten one doesn't fill the disk."""
_NO_SIGNAL = "No signal is coming in. Check the armband; the cues will resume when it is back."
_NO_CUES = "No cues are coming in. Check the program that sends them."


class CalibrationStatus(CalibrationPlan, Reply):
    """A calibration's settings, and how it stands."""

    recording: str
    state: CalibrationState
    problem: str | None
    detail: str | None
    """The cause of `problem`, while it waits."""
    time: float
    """Now, on the clock of the cues."""
    cues: list[Cue]


class Calibration:
    """It starts when it is made, on a recording that is open. Whatever ends it, what was kept stays."""

    def __init__(
        self,
        plan: CalibrationPlan,
        pipeline: LivePipeline,
        recording: LiveRecording,
        outlet: CueOutlet,
        feed: MarkerFeed | None,
        ended: threading.Event,
    ) -> None:
        """`feed` has the user's own markers, and stops once `ended` is set."""
        self._plan, self.pipeline, self._recording, self.outlet = plan, pipeline, recording, outlet
        self._feed, self._ended = feed, ended
        self._problem: str | None = None
        self._shown_at = library.now()
        self._faulty: dict[int, set[str]] = {}
        self._schedule = Schedule(plan, library.now(), self)
        self._task = asyncio.create_task(self._run())

    @property
    def is_over(self) -> bool:
        """Whether its recording is complete."""
        return self._task.done()

    @property
    def state(self) -> CalibrationState:
        """How it stands."""
        if self.is_over:
            return "failed" if self._problem else "finished"
        return "waiting" if self._feed and self._feed.problem else self._schedule.state

    def describe(self) -> CalibrationStatus:
        """The body of its GET."""
        problem, detail = self._problem, None
        if self.state == "waiting":
            detail = self._feed.problem if self._feed else None
            problem, detail = _NO_CUES if detail else _NO_SIGNAL, detail or self.pipeline.problem
        return CalibrationStatus(
            **dict(self._plan, recording=self._recording.name),
            state=self.state,
            problem=problem,
            detail=detail,
            time=library.now(),
            cues=self._schedule.cues,
        )

    def redo(self, cue: int) -> None:
        """See `Schedule.redo`."""
        if self._ended.is_set():
            raise ConflictError("The calibration is over, and its recording is closed. Start another.")
        self._schedule.redo(cue, library.now())

    def when_over(self, callback: Callable[[], None]) -> None:
        """Have this called once its recording is complete."""
        self._task.add_done_callback(lambda _: callback())

    async def finish(self) -> None:
        """Returns when the recording is complete."""
        self._ended.set()
        await asyncio.wait([self._task])

    def show(self, label: str, time: float) -> None:
        self._shown_at = library.now()
        self.outlet.show(label, time)

    def keep(self, cue: Cue) -> None:
        assert cue.start is not None and cue.stop is not None
        start = cue.start + self._plan.reaction_s
        trial = {"trial": cue.cue, "label": cue.label, "repetition": cue.repetition}
        self._recording.label(cue.start, trial | {"start": start, "stop": cue.stop})

    def discard(self, cue: Cue) -> None:
        self._recording.label(library.now(), {"trial": cue.cue, "label": None})

    async def _run(self) -> None:
        watching = asyncio.create_task(self._watch_quality())
        try:
            while not self._ended.is_set() and library.now() - self._shown_at < _ABANDONED_S:
                if self.pipeline.recording is not self._recording or self.pipeline.runner is None:
                    why = self._recording.problem or "The pipeline or its recording was stopped."
                    self._problem = f"{why} {self._recording.name} has the cues that were done by then."
                    break
                for stamp, text in self._feed.take() if self._feed else ():
                    self._schedule.hear(label_text(text)[:256], marker_time(stamp, 0.0, library.now()))
                self._schedule.advance(library.now(), has_signal=self.pipeline.watchdog.has_signal)
                await asyncio.sleep(_TICK_S)
        finally:
            self._ended.set()
            watching.cancel()
            self._schedule.close(library.now())
            await self._recording.stop()
            self._problem = self._problem or self._recording.problem
            kept = [cue.label for cue in self._schedule.cues if cue.state == "kept"]
            if gestures := [label for label in dict.fromkeys(kept) if label != self._plan.rest]:
                self.pipeline.usage.note("calibration", {"gestures": gestures[:64], "cues": len(kept)})

    async def _watch_quality(self) -> None:
        while True:
            await asyncio.sleep(_STATUS_EVERY_S)
            if (cue := self._schedule.showing) is None:
                continue
            if found := _broken_channels(await self.pipeline.runner_status()):
                found = self._faulty[cue.cue] = found | self._faulty.get(cue.cue, set())
                if cue.state != "discarded":
                    cue.problem = f"The signal was faulty on {listed(sorted(found), 6)}."


def _broken_channels(status: RunnerStatus) -> set[str]:
    """Only what is wrong whatever the model: with another gain, it finds all channels too small."""

    def having(*problems: str) -> set[str]:
        return {fault["channel"] for fault in status.faults if fault["problem"] in problems}

    broken, small = having("invalid", "flat", "clipped"), having("too_small")
    channels = len(status.stream["signal_labels"]) if status.stream else 0
    return broken | small if 2 * len(small) < channels else broken
