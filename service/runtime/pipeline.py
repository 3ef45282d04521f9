"""One pipeline in the service: it joins a runner in an engine to a watchdog and an audience."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any, assert_never

from nervelane.pipelines.common.controls import safe_value
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.engine import protocol
from nervelane.pipelines.lsl import library
from nervelane.service.common.background import in_background
from nervelane.service.common.errors import ConflictError, RefusalError, StorageError, UnavailableError
from nervelane.service.outputs import engine_outlets
from nervelane.service.processes.remote_runner import RemoteRunner
from nervelane.service.runtime.arming import Arming
from nervelane.service.runtime.audience import Audience
from nervelane.service.runtime.cleaning import ComponentSet
from nervelane.service.runtime.metrics import PipelineMetrics
from nervelane.service.runtime.recording import CalibrationState, LiveRecording
from nervelane.service.runtime.refits import Refits, RefitTools
from nervelane.service.runtime.switch import KeptSwitch
from nervelane.service.runtime.usage import Usage
from nervelane.service.runtime.watchdog import Watchdog
from nervelane.service.store.models import StoredModel
from nervelane.service.store.pipelines import PipelineStore, StoredPipeline

log = logging.getLogger(__name__)


class LivePipeline:
    """It outlives engines and edits, so its subscribers stay connected through both."""

    def __init__(
        self,
        name: str,
        stored: StoredPipeline,
        store: PipelineStore,
        metrics: PipelineMetrics,
        refit_tools: RefitTools,
        editing: asyncio.Lock,
    ) -> None:
        self.name, self.stored, self.metrics = name, stored, metrics
        self.model: StoredModel | None = None
        self.listener: StoredModel | None = None
        """The `switch_model`."""
        self.calibrated: StoredModel | None = None
        """The model of the last calibration, while one that has learned from use runs in its place."""
        self.components: ComponentSet | None = None
        self.runner: RemoteRunner | None = None
        self.backend: str | None = None
        self.problem: str | None = "The engine is starting."
        self.refits = Refits(self, refit_tools, editing)
        self.audience = Audience(self._update_runner)
        self.arming = Arming(name, store, self._follow_arming)
        self.watchdog = Watchdog(library.now, asyncio.get_running_loop().call_later, self._send, self._fault)
        self.watchdog.safe_label = stored.settings.safe_label
        self.switch = KeptSwitch(name, store, self.watchdog.set_switch)
        self.usage = Usage(name)
        self.usage.follow(None, is_on=stored.settings.history)
        self.is_closed = False
        self.last_recording: LiveRecording | None = None
        """The latest recording, even if it is over."""
        self.calibration_state: Callable[[], CalibrationState | None] = lambda: None
        """Of the latest calibration, for the status."""
        self._has_had_signal = False

    @property
    def recording(self) -> LiveRecording | None:
        """The recording that is under way."""
        return None if self.last_recording is None or self.last_recording.is_over else self.last_recording

    def running(self) -> RemoteRunner:
        """Raises `UnavailableError` while there is no runner."""
        if self.runner is None:
            raise UnavailableError(self.problem or "The pipeline is not running.")
        return self.runner

    async def runner_status(self) -> protocol.RunnerStatus:
        """As it is now, unless the engine is frozen."""
        if self.runner is not None:
            await asyncio.wait([self.runner.refresh()])
        return self.runner.status if self.runner else protocol.RunnerStatus()

    async def stream(self) -> protocol.OpenStream:
        """The one that it reads now. Raises `ConflictError` if it has none."""
        if (stream := (await self.runner_status()).stream) is None:
            raise ConflictError(f'Pipeline "{self.name}" has no signal. {self.problem or ""}'.strip())
        return stream

    def update_to(self, stored: StoredPipeline) -> protocol.Update:
        """What a runner must know of these settings, the arming and the viewers."""
        outlets = engine_outlets(stored.settings.outputs, self.name)
        return protocol.Update(
            stored.settings, self.arming.is_armed, self.audience.views, outlets, self.watchdog.stops
        )

    def adopt(
        self,
        stored: StoredPipeline,
        model: StoredModel | None,
        components: ComponentSet | None,
        runner: RemoteRunner,
    ) -> None:
        """Take the settings, the model and the components that `runner` now has."""
        if is_new := runner is not self.runner:
            self.detach("Looking for the stream.")
        self.stored, self.model, self.components = stored, model, components
        self.runner, self.backend = runner, runner.engine.backend
        self.refits.follow_settings()
        self.usage.follow(model.description if model else None, is_on=stored.settings.history)
        self.switch.follow_policy(stored.settings.policy)
        self.watchdog.safe_label = stored.settings.safe_label
        self.watchdog.model_id = model.id if model else None
        controls = model.controls if model else {}
        self.watchdog.safe_controls = {name: safe_value(about["kind"]) for name, about in controls.items()}
        names = list(self.watchdog.model_names.items())[-2:]
        self.watchdog.model_names = dict(names) | ({model.id: model.name} if model else {})
        self._bind_arming()
        self._update_runner()
        if is_new:
            runner.tell(protocol.SetSwitch(self.switch.state))  # It may have changed since the start.
            runner.listen(self._hear)
            if self.recording is not None:
                in_background(self.recording.resume(runner))

    def detach(self, problem: str) -> None:
        """End the runner, if its engine still lives, and go safe."""
        if self.runner is not None:
            stopping = self.runner.stop()
            recording = self.recording
            in_background(recording.runner_stopped(stopping) if recording else asyncio.wait([stopping]))
        self.runner, self.problem, self._has_had_signal = None, problem, False
        self.watchdog.lose_signal("engine_down")

    async def record(self, recording: LiveRecording) -> None:
        """Returns when the recording's file is open."""
        if self.recording is not None:
            raise ConflictError(f'Pipeline "{self.name}" is being recorded to "{self.recording.name}".')
        if self.runner is None:
            raise ConflictError(f'Pipeline "{self.name}" is not running. {self.problem}')
        self.last_recording = recording
        await recording.start(self.runner)

    async def set_switch(self, asleep: bool | None, mode: str | None) -> None:
        """Work the switch for the wearer. What is None stays as it is. Sleep stops commands at once."""
        switch, now = self.stored.settings.policy.switch, self.switch.state
        modes = [each.name for each in switch.modes] if switch else []
        if mode is not None and mode not in modes:
            raise RefusalError(f'There is no mode "{mode}". The modes are {listed(modes) or "none"}.')
        state = protocol.SwitchState(now.asleep if asleep is None else asleep, mode or now.mode)
        self.watchdog.stops += state != now
        storing = self.switch.set(state)
        if self.runner is not None:
            self.runner.tell(protocol.SetSwitch(state))
            self._update_runner()
        if failure := await asyncio.shield(storing):
            raise StorageError(f"The switch is set, but a restart would undo that. {failure}")

    def disarm_if_manual(self) -> None:
        """After a fault, a pipeline with `rearm: manual` waits for a person."""
        if self.stored.settings.rearm == "manual" and self.arming.is_armed:
            self.arming.disarm("Disarmed by a fault")
            self.arming.save_later()

    def go_safe(self) -> None:
        """Send a last safe message, and let go of the subscribers."""
        self.is_closed = True
        self.watchdog.stop()
        self.refits.close()
        self.audience.close()

    async def close(self, why: str, *, resumes: bool = False) -> None:
        """Go safe, complete any recording's file, and end the runner. See `LiveRecording.stop`."""
        self.go_safe()
        if self.recording is not None:
            await self.recording.stop(
                f"The recording ended early: {why}. What was written is kept.", resumes=resumes
            )
        self.detach("The pipeline has stopped.")
        await self.switch.settled()

    def _hear(self, event: protocol.RunnerEvent) -> None:
        match event:
            case protocol.Report():
                if (recording := self.recording) is not None:
                    recording.expect(event)
                self.watchdog.report(event)
                if event.hops:
                    self.metrics.observe(event, library.now())
            case protocol.Opened():
                self.watchdog.new_run()
                self._has_had_signal = True
                self._bind_arming()
            case protocol.Closed():
                self.watchdog.lose_signal("no_stream")
            case protocol.SwitchChanged(switch):
                self.switch.set(switch)
            case protocol.ProblemChanged(problem):
                self.problem, level = problem, logging.WARNING if problem else logging.INFO
                log.log(level, "%s", problem or "The stream is open", extra={"pipeline": self.name})
            case protocol.RecordingFailed(problem):
                if self.recording is not None:
                    self.recording.fail(problem)
            case protocol.Frame(view, text):
                self.audience.show(view, text)
            case _:
                assert_never(event)

    def _send(self, message: dict[str, Any], overtake: bool) -> None:
        self.audience.send(message, overtake=overtake)
        if (recording := self.recording) is not None:
            recording.note(message)
        self.usage.hear(message, self.watchdog.safe_label, has_signal=self.watchdog.has_signal)

    def _fault(self) -> None:
        self.metrics.faults.inc()
        self.disarm_if_manual()

    def _follow_arming(self, is_armed: bool) -> None:
        self.watchdog.armed = is_armed
        self._bind_arming()
        self._update_runner()

    def _bind_arming(self) -> None:
        if self.model is None or self.is_closed:
            return
        if self.arming.bind(self.stored.settings, self.model, has_had_signal=self._has_had_signal):
            self.arming.save_later()

    def _update_runner(self) -> None:
        """Pass on a change of the policy, the arming or the viewers."""
        if self.runner is not None:
            self.runner.tell(self.update_to(self.stored))
