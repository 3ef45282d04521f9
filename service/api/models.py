"""/v1/models"""

from typing import Any

from fastapi import APIRouter, Request, Response

from nervelane.service.api.common import CREATED, FILE_BODY, TOKEN, PathName, TheService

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
