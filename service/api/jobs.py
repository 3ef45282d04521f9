"""/v1/jobs"""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from nervelane.service.api.common import TOKEN, PathName, TheService
from nervelane.service.jobs.kinds import AnyJob

# A report holds names from the user's files. In a sandbox, nothing in it can act as the service's origin.
_FILE_HEADERS = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], dependencies=TOKEN)


@router.get("")
async def list_jobs(service: TheService) -> list[dict[str, Any]]:
    """The jobs since the service started, oldest first."""
    return [job.describe() for job in service.jobs.jobs.values()]


@router.post("", status_code=202)
async def submit_job(request: AnyJob, response: Response, service: TheService) -> dict[str, Any]:
    """Queue a job for a worker process."""
    job = await service.jobs.submit(request)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job.describe()


@router.get("/{job_id}")
async def get_job(job_id: PathName, service: TheService) -> dict[str, Any]:
    """The job's state and progress, and its result or its problem."""
    return service.jobs.get(job_id).describe()


@router.get("/{job_id}/files/{name}", response_class=Response)
async def get_job_file(job_id: PathName, name: PathName, service: TheService) -> Response:
    """One of the `files` of a job that is done, such as its report."""
    return FileResponse(service.jobs.file(service.jobs.get(job_id), name), headers=_FILE_HEADERS)


@router.delete("/{job_id}")
async def cancel_job(job_id: PathName, service: TheService) -> dict[str, Any]:
    """Cancel the job. One that is over stays as it ended."""
    job = service.jobs.get(job_id)
    await service.jobs.cancel(job)
    return job.describe()
