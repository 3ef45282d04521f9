"""What a pipeline's GET gives."""

import asyncio
from collections.abc import Sequence

from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.decoding.delay import pipeline_budget
from nervelane.pipelines.decoding.drift import DriftStatus
from nervelane.pipelines.decoding.reasons import Reason, State
from nervelane.pipelines.engine.protocol import ChannelFault, MisfitStatus, OpenStream, RunnerStatus
from nervelane.service.common.replies import Reply
from nervelane.service.runtime.cleaning import ComponentVerdict
from nervelane.service.runtime.pipeline import LivePipeline
from nervelane.service.runtime.recording import CalibrationState
from nervelane.service.runtime.refits import RefitStatus
from nervelane.service.runtime.units import units_fit, units_of
from nervelane.service.store.models import ControlRange, ModelDelay
from nervelane.service.store.settings import PipelineSettings

_LOST = "Check that the grid hasn't moved, or decompose a new recording."


class PipelineDelay(ModelDelay):
    """How old, on average, the signal behind a command is, by cause."""

    vote: float
    transport: float | None


class CleaningStatus(Reply):
    """What is taken out of the signal, or put in."""

    delay_ms: float
    """ASR's."""
    removed: list[ComponentVerdict]
    refit: RefitStatus
    estimated: list[str]
    """Faulty channels that are estimated from the others."""


class PipelineStatus(PipelineSettings, Reply):
    """A pipeline's settings, and how it stands."""

    name: str
    model_id: str | None
    previous_model: str | None
    calibrated_model: str | None
    """That of the last calibration, if the present one has learned from use since."""
    classes: tuple[str, ...]
    rest: str | None
    controls: dict[str, ControlRange]
    motor_units: int
    """How many the model finds."""
    selects: bool
    """Whether the model's recipe is one for selections."""
    delay_budget_ms: PipelineDelay | None
    backend: str | None
    armed: bool
    arm_ticket: str
    """Changes at each disarm."""
    asleep: bool
    mode: str | None
    state: State
    reason: Reason | None
    has_signal: bool
    """Whether samples arrive in time, which `state` doesn't tell while disarmed."""
    lacks_markers: bool
    """Whether the marker stream of the pipeline, or of its recording, isn't connected."""
    problem: str | None
    """Why there is no signal, with the remedy."""
    warnings: list[str]
    stream: OpenStream | None
    faults: list[ChannelFault]
    misfit: MisfitStatus | None
    drift: DriftStatus
    cleaning: CleaningStatus
    counts: dict[str, int]
    subscribers: int
    recording: str | None
    calibration: CalibrationState | None


async def statuses(
    pipelines: Sequence[LivePipeline], patience_s: float | None = None
) -> list[PipelineStatus]:
    """Where an engine is frozen, or takes longer than `patience_s`, its part is the last that it gave."""
    if refreshing := [pipeline.runner.refresh() for pipeline in pipelines if pipeline.runner]:
        await asyncio.wait(refreshing, timeout=patience_s)
    found = []
    for pipeline in pipelines:
        found.append(_status(pipeline))
        await asyncio.sleep(0)
    return found


def _status(pipeline: LivePipeline) -> PipelineStatus:
    engine, model = pipeline.runner.status if pipeline.runner else RunnerStatus(), pipeline.model
    settings, previous = pipeline.stored.settings, pipeline.stored.previous
    refits, last = pipeline.refits, pipeline.last_recording
    units = refits.followed and units_of(model, refits.followed)
    lost = [unit.name for unit in units.units if unit.state == "lost"] if units else []
    return PipelineStatus(
        name=pipeline.name,
        **dict(settings),
        model_id=model.id if model else None,
        previous_model=previous.name if previous else None,
        calibrated_model=pipeline.stored.calibrated and pipeline.stored.calibrated.name,
        classes=model.classes if model else (),
        rest=model.rest if model else None,
        controls=model.controls if model else {},
        selects=bool(model and model.description["recipe"]["selects"]),
        motor_units=len(fit["units"]) if (fit := units_fit(model)) else 0,
        delay_budget_ms=model
        and pipeline_budget(model.description, settings.policy, pipeline.metrics.transport_ms),
        backend=pipeline.backend,
        armed=pipeline.arming.is_armed,
        arm_ticket=pipeline.arming.ticket,
        asleep=pipeline.switch.state.asleep,
        mode=pipeline.switch.state.mode,
        state=pipeline.watchdog.latest["state"],
        reason=pipeline.watchdog.latest["reason"],
        has_signal=pipeline.watchdog.has_signal,
        lacks_markers=engine.lacks_markers,
        problem=pipeline.problem,
        warnings=[
            *engine.warnings,
            *(output.problem for output in pipeline.audience.outputs if output.problem),
            *(settings.warnings_for(model) if model else ()),
            *([f"The last refit was not used. {refits.problem}"] if refits.problem else ()),
            *([f"These motor units are lost, and no longer sent: {listed(lost)}. {_LOST}"] if lost else ()),
            *([f"{last.name}: {last.problem}"] if last and last.is_over and last.problem else ()),
        ],
        stream=engine.stream,
        faults=engine.faults,
        misfit=engine.misfit,
        drift=engine.drift,
        cleaning=_cleaning(pipeline, engine.estimated),
        counts=engine.counts,
        subscribers=len(pipeline.audience.listeners),
        recording=pipeline.recording.name if pipeline.recording else None,
        calibration=pipeline.calibration_state(),
    )


def _cleaning(pipeline: LivePipeline, estimated: list[str]) -> CleaningStatus:
    fits, found = pipeline.model.description["fits"] if pipeline.model else [], pipeline.components
    chosen = found and found.chosen(pipeline.stored.overrules).describe(found.channels, found.current.removed)
    return CleaningStatus(
        delay_ms=sum(fit["delay_ms"] for fit in fits if fit["stage"] == "asr"),
        removed=chosen["removed"] if chosen else [],
        refit=pipeline.refits.describe(),
        estimated=estimated,
    )
