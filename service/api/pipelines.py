"""/v1/pipelines"""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from nervelane.pipelines.common.settings import Settings, Text
from nervelane.service.api import calibration, components, units
from nervelane.service.api.common import TOKEN, PathName, TheService, as_json_list, or_created
from nervelane.service.runtime.pipeline import LivePipeline
from nervelane.service.runtime.status import PipelineStatus, statuses
from nervelane.service.store.settings import PipelineSettings

_DISARMS_PATIENCE_S = 0.01
"""Its answer doesn't wait for an engine that is busy with a swap."""

router = APIRouter(prefix="/v1/pipelines", tags=["pipelines"], dependencies=TOKEN)
router.include_router(components.router)
router.include_router(units.router)
router.include_router(calibration.router)


class SwitchRequest(Settings):
    """What is left out stays as it is."""

    asleep: bool | None = None
    mode: Text | None = None


async def _status(pipeline: LivePipeline, patience_s: float | None = None) -> PipelineStatus:
    return (await statuses([pipeline], patience_s))[0]


@router.get("", response_model=list[PipelineStatus])
async def list_pipelines(service: TheService) -> Response:
    """Every pipeline's settings and status."""
    return await as_json_list(await statuses([each for _, each in sorted(service.manager.pipelines.items())]))


@router.put("/{name}", responses=or_created(PipelineStatus))
async def put_pipeline(
    name: PathName, settings: PipelineSettings, response: Response, service: TheService
) -> PipelineStatus:
    """Create a pipeline, which starts armed, or replace its settings. The source may appear later."""
    pipeline, created = await service.manager.put(name, settings)
    response.status_code = 201 if created else 200
    return await _status(pipeline)


@router.patch("/{name}")
async def patch_pipeline(name: PathName, patch: dict[str, Any], service: TheService) -> PipelineStatus:
    """A JSON merge patch. After a change of `model`, it returns when the new one answers."""
    return await _status(await service.manager.patch(name, patch))


@router.get("/{name}")
async def get_pipeline(name: PathName, service: TheService) -> PipelineStatus:
    """The settings, with the state, any problem, warnings, faulty channels and counts."""
    return await _status(service.manager.get(name))


@router.delete("/{name}", status_code=204)
async def delete_pipeline(name: PathName, service: TheService) -> None:
    """Subscribers get a last safe message."""
    await service.manager.delete(name)


@router.post("/{name}/arm")
async def arm(
    name: PathName,
    service: TheService,
    ticket: Annotated[
        str | None, Query(description="The status's `arm_ticket`. If a disarm has come since, that wins.")
    ] = None,
) -> PipelineStatus:
    """Allow commands."""
    return await _status(await service.manager.arm(name, ticket))


@router.post("/{name}/disarm")
async def disarm(name: PathName, service: TheService) -> PipelineStatus:
    """Once this returns, no `active` message can be sent. It lasts across restarts, swaps and edits."""
    pipeline = service.manager.get(name)
    await service.manager.disarm([pipeline])
    return await _status(pipeline, _DISARMS_PATIENCE_S)


@router.post("/{name}/switch")
async def set_switch(name: PathName, switch: SwitchRequest, service: TheService) -> PipelineStatus:
    """Sleep, wake or change the mode, as the wearer's gesture would. It never arms."""
    pipeline = service.manager.get(name)
    await pipeline.set_switch(switch.asleep, switch.mode)
    return await _status(pipeline, _DISARMS_PATIENCE_S)


@router.post("/{name}/rollback")
async def rollback(name: PathName, service: TheService) -> PipelineStatus:
    """Swap back to the model before the last swap."""
    return await _status(await service.manager.rollback(name))
