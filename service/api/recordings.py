"""/v1/recordings"""

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from nervelane.service.api.common import (
    FILE_BODY,
    TOKEN,
    PathFileName,
    TheService,
    as_json_list,
    file_reply,
    or_created,
)
from nervelane.service.runtime.recording import LiveRecording, RecordingRequest
from nervelane.service.store.recordings import RecordingStatus

router = APIRouter(prefix="/v1/recordings", tags=["recordings"], dependencies=TOKEN)


@router.get("", response_model=list[RecordingStatus])
async def list_recordings(service: TheService) -> Response:
    """Every recording's name, size and state."""
    return await as_json_list(await service.recordings.all())


@router.post("", status_code=201)
async def start_recording(request: RecordingRequest, service: TheService) -> RecordingStatus:
    """Record a pipeline's signal, markers and decisions to XDF, with all that a replay needs."""
    recording = LiveRecording(request, service.recordings)
    await service.manager.get(request.pipeline).record(recording)
    return await service.recordings.describe(recording.name)


@router.post("/{name}/stop")
async def stop_recording(name: PathFileName, service: TheService) -> RecordingStatus:
    """Returns when the file is complete. A recording that has ended stays as it is."""
    for recording in [pipeline.recording for pipeline in service.manager.pipelines.values()]:
        if recording is not None and name in recording.names:
            await recording.stop()
    return await service.recordings.describe(name)


@router.put("/{name}", responses=or_created(RecordingStatus), openapi_extra=FILE_BODY)
async def put_recording(
    name: PathFileName, request: Request, response: Response, service: TheService
) -> RecordingStatus:
    """Store the file in the body, for jobs to read. The name ends in the format's suffix."""
    response.status_code = 201 if await service.recordings.put(name, request.stream()) else 200
    return await service.recordings.describe(name)


@router.get("/{name}")
async def get_recording(name: PathFileName, service: TheService) -> RecordingStatus:
    """The recording's name, size and state."""
    return await service.recordings.describe(name)


@router.get("/{name}/file", response_class=FileResponse, responses=file_reply())
async def download_recording(name: PathFileName, service: TheService) -> FileResponse:
    """The file."""
    path = await service.recordings.find(name)
    return FileResponse(path, media_type="application/octet-stream", filename=name)


@router.delete("/{name}", status_code=204)
async def delete_recording(name: PathFileName, service: TheService) -> None:
    """Remove the file, unless a job has yet to read it."""
    await service.recordings.delete(name)
