"""/v1/bridges"""

from fastapi import APIRouter, Response

from nervelane.pipelines.bridges.settings import AnyBridge
from nervelane.service.api.common import TOKEN, PathName, TheService, or_created
from nervelane.service.runtime.bridges import BridgeStatus

router = APIRouter(prefix="/v1/bridges", tags=["bridges"], dependencies=TOKEN)


@router.get("")
async def list_bridges(service: TheService) -> list[BridgeStatus]:
    """Every bridge."""
    return service.bridges.all()


@router.put("/{name}", responses=or_created(BridgeStatus))
async def put_bridge(
    name: PathName, settings: AnyBridge, response: Response, service: TheService
) -> BridgeStatus:
    """Publish a board as the LSL stream of this name. The board may be plugged in later."""
    response.status_code = 201 if await service.bridges.put(name, settings) else 200
    return service.bridges.get(name)


@router.get("/{name}")
async def get_bridge(name: PathName, service: TheService) -> BridgeStatus:
    """Whether it streams, and what it has lost."""
    return service.bridges.get(name)


@router.delete("/{name}", status_code=204)
async def delete_bridge(name: PathName, service: TheService) -> None:
    """End the bridge and its stream."""
    await service.bridges.delete(name)
