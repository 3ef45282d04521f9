"""/v1/models"""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse

from nervelane.pipelines.common.settings import listed
from nervelane.service.api.common import (
    FILE,
    FILE_BODY,
    TOKEN,
    PathName,
    TheService,
    as_json_list,
    file_reply,
    or_created,
)
from nervelane.service.api.service import Service
from nervelane.service.common.errors import ConflictError, RefusalError
from nervelane.service.jobs.kinds.importing import ImportJob
from nervelane.service.store.folder import Name
from nervelane.service.store.models import ModelDescription, StoredModel

_FORM = {
    "type": "object",
    "required": ["features"],
    "properties": {"network": FILE, "trees": FILE, "features": FILE},
}
_FORM_BODY = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}}

router = APIRouter(prefix="/v1/models", tags=["models"], dependencies=TOKEN)


class ModelStatus(ModelDescription):
    """A stored model."""

    needed_by: list[str]
    """What depends on it."""


def _described(model: StoredModel, service: Service) -> ModelStatus:
    rollbacks = service.manager.rollbacks_to(model.name)
    running = [name for name, each in service.manager.pipelines.items() if each.model is model]
    needed_by = [f'Pipeline "{name}" runs it.' for name in running]
    needed_by += [f'A rollback of pipeline "{name}" returns to it.' for name in rollbacks]
    return ModelStatus(**model.description, needed_by=needed_by)


@router.get("", response_model=list[ModelStatus])
async def list_models(service: TheService) -> Response:
    """Every model's description."""
    return await as_json_list(_described(model, service) for model in service.models.all())


@router.put("/{name}", responses=or_created(ModelStatus), openapi_extra=FILE_BODY)
async def put_model(name: PathName, request: Request, response: Response, service: TheService) -> ModelStatus:
    """Check and store the model file in the body. A model in use can't be replaced."""
    model, created = await service.models.put(name, request.stream())
    service.manager.revive_all()  # A pipeline may have been waiting for it.
    response.status_code = 201 if created else 200
    return _described(model, service)


@router.post("/{name}/import", responses=or_created(ModelDescription), openapi_extra=_FORM_BODY)
async def import_model(
    name: PathName,
    request: Request,
    response: Response,
    service: TheService,
    classes: Annotated[
        str | None, Query(description="The classes of labels 0, 1 and so on, with commas.")
    ] = None,
    check: Annotated[bool, Query(description="Refuse a model that doesn't fit the exported rows.")] = True,
    beside: Annotated[
        Name | None,
        Query(description="Join the vote of this stored model, from which the features were exported."),
    ] = None,
    weight: Annotated[float, Query(gt=0, le=1e6, description="The new member's say in that vote.")] = 1.0,
    outputs: Annotated[
        Literal["logits", "probabilities"] | None, Query(description="What a network's scores are.")
    ] = None,
    samples_first: Annotated[bool, Query(description="The network takes (samples, channels).")] = False,
    new_last_layer: Annotated[bool, Query(description="Fit a new last layer to the exported rows.")] = False,
) -> ModelDescription:
    """Store a model of an ONNX `network`, or of XGBoost's or LightGBM's `trees`, and the exported `features`.

    The work is a job, and the answer comes when it is over.
    """
    content_type = request.headers.get("content-type", "")
    if not content_type.lower().startswith("multipart/form-data"):
        raise HTTPException(415, "Send a form, as with `curl -F trees=@model.json -F features=@train.npz`.")
    names = None if classes is None else [item.strip() for item in classes.split(",")]
    order = ImportJob(
        kind="import",
        model=name,
        content_type=content_type,
        classes=names,
        check=check,
        beside=beside,
        weight=weight,
        outputs=outputs,
        samples_first=samples_first,
        new_last_layer=new_last_layer,
    )
    created = service.models.find(name) is None
    job = await service.jobs.submit(order, upload=request.stream())
    await service.jobs.wait(job)
    if job.result is None:
        raise RefusalError(job.problem or "The import was cancelled.")
    response.status_code = 201 if created else 200
    return ModelDescription(**job.result)


@router.get("/{name}")
async def get_model(name: PathName, service: TheService) -> ModelStatus:
    """The model's classes, the input that it expects, and its recipe."""
    return _described(service.models.get(name), service)


@router.get("/{name}/file", response_class=FileResponse, responses=file_reply())
async def download_model(name: PathName, service: TheService) -> FileResponse:
    """The model file, as a backup. It holds some seconds of its wearer's signal."""
    return _file(service.models.path(name), name)


async def _shareable(name: PathName, service: TheService) -> AsyncIterator[Path]:
    async with service.models.shareable(name) as copy:
        yield copy


@router.get("/{name}/shareable", response_class=FileResponse, responses=file_reply())
async def share_model(name: PathName, copy: Annotated[Path, Depends(_shareable)]) -> FileResponse:
    """A file to pass on. It gives the same decisions, and holds none of the wearer's signal."""
    return _file(copy, f"{name}-shared")


def _file(path: Path, name: str) -> FileResponse:
    return FileResponse(path, media_type="application/octet-stream", filename=f"{name}.safetensors")


@router.delete("/{name}", status_code=204)
async def delete_model(
    name: PathName,
    service: TheService,
    force: Annotated[bool, Query(description="Even if a rollback returns to it.")] = False,
) -> None:
    """A model in use can't be deleted."""
    if not force and (pipelines := service.manager.rollbacks_to(name)):
        raise ConflictError(
            f'A rollback of the pipeline {listed(pipelines)} returns to model "{name}". '
            "To delete it even so, add ?force=true."
        )
    await service.models.delete(name)
