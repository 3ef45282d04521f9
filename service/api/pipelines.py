"""/v1/pipelines"""

import asyncio
from typing import Any

from fastapi import APIRouter, Response

from nervelane.service.api import calibration, components
from nervelane.service.api.common import CREATED, TOKEN, PathName, TheService
from nervelane.service.store.settings import PipelineSettings

router = APIRouter(prefix="/v1/pipelines", tags=["pipelines"], dependencies=TOKEN)
router.include_router(components.router)
router.include_router(calibration.router)


@router.get("")
async def list_pipelines(service: TheService) -> list[dict[str, Any]]:
    """Every pipeline's settings and status."""
    return await asyncio.gather(
        *(pipeline.status() for _, pipeline in sorted(service.manager.pipelines.items()))
    )


@router.put("/{name}", responses=CREATED)
async def put_pipeline(
    name: PathName, settings: PipelineSettings, response: Response, service: TheService
) -> dict[str, Any]:
    """Create a pipeline, which starts armed, or replace its settings. The source may appear later."""
    pipeline, created = await service.manager.put(name, settings)
    response.status_code = 201 if created else 200
    return await pipeline.status()


@router.patch("/{name}")
async def patch_pipeline(name: PathName, patch: dict[str, Any], service: TheService) -> dict[str, Any]:
    """A JSON merge patch. After a change of `model`, it returns when the new one answers."""
    return await (await service.manager.patch(name, patch)).status()


@router.get("/{name}")
async def get_pipeline(name: PathName, service: TheService) -> dict[str, Any]:
    """The settings, with the state, any problem, warnings, faulty channels and counts."""
    return await service.manager.get(name).status()


@router.delete("/{name}", status_code=204)
async def delete_pipeline(name: PathName, service: TheService) -> None:
    """Subscribers get a last safe message."""
    await service.manager.delete(name)


@router.post("/{name}/arm")
async def arm(name: PathName, service: TheService) -> dict[str, Any]:
    """Allow commands."""
    return await (await service.manager.arm(name)).status()


@router.post("/{name}/disarm")
async def disarm(name: PathName, service: TheService) -> dict[str, Any]:
    """Once this returns, no `active` message can be sent. It lasts across restarts, swaps and edits."""
    pipeline = service.manager.get(name)
    await pipeline.disarm()
    return await pipeline.status()


@router.post("/{name}/rollback")
async def rollback(name: PathName, service: TheService) -> dict[str, Any]:
    """Swap back to the model before the last swap."""
    return await (await service.manager.rollback(name)).status()
