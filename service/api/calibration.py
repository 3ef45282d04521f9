"""/v1/pipelines/{name}/calibration, /cue, /markers, and what teaches a running model"""

import secrets
import time

from fastapi import APIRouter, Response
from pydantic import Field

from nervelane.pipelines.common.settings import Settings
from nervelane.service.api.common import PathName, TheService, as_json
from nervelane.service.calibration.calibration import CalibrationStatus
from nervelane.service.calibration.plan import CalibrationPlan, Label
from nervelane.service.calibration.stimuli import Stimuli, StimuliStatus
from nervelane.service.common.errors import ConflictError
from nervelane.service.jobs.kinds.adapt import AdaptJob
from nervelane.service.jobs.kinds.learn import Feedback
from nervelane.service.runtime.recent import store_recent
from nervelane.service.runtime.status import PipelineStatus, statuses
from nervelane.service.store.jobs import Job

router = APIRouter(prefix="/{name}")


class RedoRequest(Settings):
    """A repetition that went wrong."""

    cue: int = Field(ge=0)


class CueRequest(Settings):
    """What the wearer is asked to do."""

    label: Label
    seconds: float = Field(3, gt=0, le=60)


@router.post("/calibration", status_code=201, response_model=CalibrationStatus)
async def start_calibration(name: PathName, plan: CalibrationPlan, service: TheService) -> Response:
    """Disarm the pipeline, cue the wearer, and record the signal with its labels."""
    return as_json((await service.calibrations.start(service.manager.get(name), plan)).describe(), 201)


@router.get("/calibration", response_model=CalibrationStatus)
async def get_calibration(name: PathName, service: TheService) -> Response:
    """Its state, and each cue with its times on the clock of `/v1/time`."""
    return as_json(service.calibrations.get(service.manager.get(name)).describe())


@router.post("/calibration/redo", response_model=CalibrationStatus)
async def redo_cue(name: PathName, redo: RedoRequest, service: TheService) -> Response:
    """Take a cue's label back, and have its gesture come again at the end."""
    calibration = service.calibrations.get(service.manager.get(name))
    calibration.redo(redo.cue)
    return as_json(calibration.describe())


@router.post("/calibration/finish", response_model=CalibrationStatus)
async def finish_calibration(name: PathName, service: TheService) -> Response:
    """Returns when the `recording` is complete, and jobs can train on it."""
    calibration = service.calibrations.get(service.manager.get(name))
    await calibration.finish()
    return as_json(calibration.describe())


@router.delete("/calibration", status_code=204)
async def delete_calibration(name: PathName, service: TheService) -> None:
    """End and forget the calibration. Its recording stays."""
    await service.calibrations.forget(service.manager.get(name))


@router.post("/cue", status_code=204)
async def send_cue(name: PathName, prompt: CueRequest, service: TheService) -> None:
    """Put one cue on the LSL stream `<stream>-cues`. It commands nothing."""
    await service.calibrations.prompt(service.manager.get(name), prompt.label, prompt.seconds)


@router.post("/markers")
async def send_markers(name: PathName, stimuli: Stimuli, service: TheService) -> StimuliStatus:
    """Put markers on the LSL stream `<stream>-stimuli`, for a program that shows stimuli and has no LSL."""
    return await service.stimuli.send(service.manager.get(name), stimuli)


@router.post("/not-a-command", status_code=202)
async def not_a_command(name: PathName, response: Response, service: TheService) -> Job:
    """The latest command wasn't meant. A job teaches its signal as background, and swaps the new model in."""
    new = f"{name[:40]}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    pipeline, recording = service.manager.get(name), f"{new}-not-meant.npz"
    if pipeline.model is None or not pipeline.model.description["rest_gate"]:
        raise ConflictError(f'Pipeline "{name}" runs no model with a rest gate, which would learn it.')
    await store_recent(pipeline, "command", recording, service.recordings, service.helpers)
    job = await service.jobs.submit(AdaptJob(kind="adapt", pipeline=name, model=new, background=(recording,)))
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@router.post("/feedback", status_code=202)
async def send_feedback(name: PathName, feedback: Feedback, response: Response, service: TheService) -> Job:
    """The last movement was taken wrongly, or was `meant` as this class. A job learns that."""
    job = await service.learning.submit(service.manager.get(name), feedback)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@router.post("/learn", status_code=202)
async def learn_now(name: PathName, response: Response, service: TheService) -> Job:
    """Learn from the use since the last update, without waiting for `learning.every_s`."""
    job = await service.learning.submit(service.manager.get(name), None)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@router.post("/unlearn")
async def unlearn(name: PathName, service: TheService) -> PipelineStatus:
    """Swap back to the model of the last calibration."""
    return (await statuses([await service.manager.unlearn(name)]))[0]
