"""/v1/models"""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response

from nervelane.service.api.common import CREATED, FILE_BODY, TOKEN, PathName, TheService
from nervelane.service.errors import RefusalError
from nervelane.service.jobs.kinds.importing import ImportJob

_FILE = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "required": ["trees", "features"],
    "properties": {"trees": _FILE, "features": _FILE},
}
_FORM_BODY = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}}

router = APIRouter(prefix="/v1/models", tags=["models"], dependencies=TOKEN)


@router.get("")
async def list_models(service: TheService) -> list[dict[str, Any]]:
    """Every model's description."""
    return [model.description for model in service.models.all()]


@router.put("/{name}", responses=CREATED, openapi_extra=FILE_BODY)
async def put_model(
    name: PathName, request: Request, response: Response, service: TheService
) -> dict[str, Any]:
    """Check and store the model file in the body. A model in use can't be replaced."""
    model, created = await service.models.put(name, await request.body())
    service.manager.revive_all()  # A pipeline may have been waiting for it.
    response.status_code = 201 if created else 200
    return model.description


@router.post("/{name}/import", responses=CREATED, openapi_extra=_FORM_BODY)
async def import_model(
    name: PathName,
    request: Request,
    response: Response,
    service: TheService,
    classes: Annotated[
        str | None, Query(description="The classes of labels 0, 1 and so on, with commas.")
    ] = None,
    check: Annotated[bool, Query(description="Refuse trees that don't fit the exported rows.")] = True,
) -> dict[str, Any]:
    """Store a model of XGBoost's or LightGBM's `trees`, and the exported `features` that they learned.

    The work is a job, and the answer comes when it is over.
    """
    content_type = request.headers.get("content-type", "")
    if not content_type.lower().startswith("multipart/form-data"):
        raise HTTPException(415, "Send a form, as with `curl -F trees=@model.json -F features=@train.npz`.")
    names = None if classes is None else [item.strip() for item in classes.split(",")]
    order = ImportJob(kind="import", model=name, content_type=content_type, classes=names, check=check)
    created = all(model.name != name for model in service.models.all())
    job = await service.jobs.submit(order, upload=await request.body())
    assert job.whole is not None
    await asyncio.wait([job.whole])
    if job.result is None:
        raise RefusalError(job.problem or "The import was cancelled.")
    response.status_code = 201 if created else 200
    return job.result


@router.get("/{name}")
async def get_model(name: PathName, service: TheService) -> dict[str, Any]:
    """The model's classes, the input that it expects, and its recipe."""
    return service.models.get(name).description


@router.get("/{name}/file", response_class=Response)
async def download_model(name: PathName, service: TheService) -> Response:
    """The model file."""
    content = await service.models.folder.read(service.models.get(name).name)
    return Response(content, media_type="application/octet-stream")


@router.delete("/{name}", status_code=204)
async def delete_model(name: PathName, service: TheService) -> None:
    """A model in use can't be deleted."""
    await service.models.delete(name)
