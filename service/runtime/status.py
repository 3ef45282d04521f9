"""What a pipeline's GET gives."""

import asyncio
from collections.abc import Sequence
from typing import Any

from nervelane.pipelines.decoding.delay import pipeline_budget
from nervelane.pipelines.engine.protocol import RunnerStatus
from nervelane.service.runtime.pipeline import LivePipeline


async def statuses(
    pipelines: Sequence[LivePipeline], patience_s: float | None = None
) -> list[dict[str, Any]]:
    """Where an engine is frozen, or takes longer than `patience_s`, its part is the last that it gave."""
    if refreshing := [pipeline.runner.refresh() for pipeline in pipelines if pipeline.runner]:
        await asyncio.wait(refreshing, timeout=patience_s)
    found = []
    for pipeline in pipelines:
        found.append(_status(pipeline))
        await asyncio.sleep(0)
    return found


def _status(pipeline: LivePipeline) -> dict[str, Any]:
    engine, model = pipeline.runner.status if pipeline.runner else RunnerStatus(), pipeline.model
    settings, previous = pipeline.stored.settings, pipeline.stored.previous
    refits, last = pipeline.refits, pipeline.last_recording
    return {
        "name": pipeline.name,
        **settings.model_dump(mode="json"),
        "model_id": model.id if model else None,
        "previous_model": previous.name if previous else None,
        "classes": list(model.classes) if model else [],
        "rest": model.rest if model else None,
        "controls": model.controls if model else {},
        "delay_budget_ms": model
        and pipeline_budget(model.description, settings.policy, pipeline.metrics.transport_ms),
        "backend": pipeline.backend,
        "armed": pipeline.arming.is_armed,
        "arm_ticket": pipeline.arming.ticket,
        "state": pipeline.watchdog.latest["state"],
        "has_signal": pipeline.watchdog.has_signal,
        "problem": pipeline.problem,
        "warnings": [
            *engine.warnings,
            *(output.problem for output in pipeline.audience.outputs if output.problem),
            *(settings.warnings(model) if model else ()),
            *([f"The last refit was not used. {refits.problem}"] if refits.problem else ()),
            *([f"{last.name}: {last.problem}"] if last and last.is_over and last.problem else ()),
        ],
        "stream": engine.stream,
        "faults": engine.faults,
        "drift": engine.drift,
        "cleaning": _cleaning(pipeline) | {"estimated": engine.estimated},
        "counts": engine.counts,
        "subscribers": len(pipeline.audience.listeners),
        "recording": pipeline.recording.name if pipeline.recording else None,
        "calibration": pipeline.calibration_state(),
    }


def _cleaning(pipeline: LivePipeline) -> dict[str, Any]:
    fits, found = pipeline.model.description["fits"] if pipeline.model else [], pipeline.components
    chosen = found and found.chosen(pipeline.stored.overrules).describe(found.channels, found.current.removed)
    return {
        "delay_ms": sum(fit["delay_ms"] for fit in fits if fit["stage"] == "asr"),
        "removed": chosen["removed"] if chosen else [],
        "refit": pipeline.refits.describe(),
    }
