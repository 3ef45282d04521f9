"""/v1/jobs"""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse

from nervelane.service.api.common import SANDBOXED, TOKEN, PathName, TheService, as_json_list, file_reply
from nervelane.service.jobs.kinds import AnyJob
from nervelane.service.store.jobs import Job

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], dependencies=TOKEN)


@router.get("", response_model=list[Job])
async def list_jobs(service: TheService) -> Response:
    """The latest jobs, oldest first."""
    return await as_json_list(service.jobs.jobs.values())


@router.post("", status_code=202)
async def submit_job(request: AnyJob, response: Response, service: TheService) -> Job:
    """Queue a job for a worker process."""
    job = await service.jobs.submit(request)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@router.get("/{job_id}")
async def get_job(job_id: PathName, service: TheService) -> Job:
    """The job's state and progress, and its result or its problem."""
    return service.jobs.get(job_id)


@router.get("/{job_id}/files/{name}", response_class=Response, responses=file_reply("*/*"))
async def get_job_file(job_id: PathName, name: PathName, service: TheService) -> Response:
    """One of the `files` of a job that is done, such as its report."""
    return FileResponse(service.jobs.file(service.jobs.get(job_id), name), headers=SANDBOXED)


@router.delete("/{job_id}")
async def cancel_job(
    job_id: PathName,
    service: TheService,
    forget: Annotated[bool, Query(description="Also remove it from the list, with its files.")] = False,
) -> Job:
    """Cancel the job. One that is over stays as it ended."""
    job = service.jobs.get(job_id)
    await service.jobs.cancel(job)
    if forget:
        await service.jobs.forget(job)
    return job
