"""/v1/recordings"""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from nervelane.service.api.common import CREATED, FILE_BODY, TOKEN, PathName, TheService
from nervelane.service.runtime.take import Take, TakeSettings

router = APIRouter(prefix="/v1/recordings", tags=["recordings"], dependencies=TOKEN)


@router.get("")
async def list_recordings(service: TheService) -> list[dict[str, Any]]:
    """Every recording's name, size and state."""
    return await service.recordings.all()


@router.post("", status_code=201)
async def start_recording(request: TakeSettings, service: TheService) -> dict[str, Any]:
    """Record a pipeline's signal, markers and decisions to XDF, with all that a replay needs."""
    take = Take(request, service.manager.get(request.pipeline), service.recordings)
    await take.start()
    return await service.recordings.describe(take.name)


@router.post("/{name}/stop")
async def stop_recording(name: PathName, service: TheService) -> dict[str, Any]:
    """Returns when the file is complete. A recording that has ended stays as it is."""
    if (take := service.recordings.takes.get(name)) is not None:
        await take.stop()
    return await service.recordings.describe(name)


@router.put("/{name}", responses=CREATED, openapi_extra=FILE_BODY)
async def put_recording(
    name: PathName, request: Request, response: Response, service: TheService
) -> dict[str, Any]:
    """Store the file in the body, for jobs to read. The name ends in the format's suffix."""
    response.status_code = 201 if await service.recordings.put(name, request.stream()) else 200
    return await service.recordings.describe(name)


@router.get("/{name}")
async def get_recording(name: PathName, service: TheService) -> dict[str, Any]:
    """The recording's name, size and state."""
    return await service.recordings.describe(name)


@router.get("/{name}/file", response_class=FileResponse)
async def download_recording(name: PathName, service: TheService) -> FileResponse:
    """The file."""
    return FileResponse(
        await service.recordings.find(name), media_type="application/octet-stream", filename=name
    )


@router.delete("/{name}", status_code=204)
async def delete_recording(name: PathName, service: TheService) -> None:
    """Remove the file."""
    await service.recordings.delete(name)
