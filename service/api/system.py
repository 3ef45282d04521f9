"""Health, metrics, the clock, and what is there to be used."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST

from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.discovery import StreamSummary
from nervelane.pipelines.recipes.loading import PRESETS, load_recipe
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.service.api.common import TOKEN, TheService
from nervelane.service.common.errors import UnavailableError
from nervelane.service.runtime.status import statuses

router = APIRouter(tags=["service"])

_VERSION = version("nervelane")
# Made once, and before any pipeline runs: it is tens of milliseconds of pure Python.
_RECIPES = {
    "presets": {name: load_recipe(name).model_dump(mode="json") for name in PRESETS},
    "schema": Recipe.model_json_schema(),
}


@router.get("/healthz")
async def live() -> dict[str, str]:
    """Answers while the service runs."""
    return {"status": "ok"}


@router.get("/readyz")
async def ready(service: TheService) -> dict[str, str]:
    """503 while an engine is starting or restarting."""
    engines = service.manager.engines
    if not all(engine.is_ready for engine in engines.by_device.values()):
        raise UnavailableError("An engine is starting. /v1/status tells more.")
    return {"status": "ready", "backend": engines.first.backend}


@router.get("/metrics", response_class=Response, dependencies=TOKEN)
async def metrics(service: TheService) -> Response:
    """Prometheus metrics."""
    manager = service.manager
    pipelines = await statuses(list(manager.pipelines.values()))
    engines = [engine.describe() for engine in manager.engines.by_device.values()]
    return Response(await service.metrics.render(pipelines, engines), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/status", dependencies=TOKEN)
async def status(service: TheService) -> dict[str, Any]:
    """The engines, and any stored file that didn't load."""
    return {
        "version": _VERSION,
        "engines": [engine.describe() for engine in service.manager.engines.by_device.values()],
        "damaged": {
            "models": service.models.folder.damaged,
            "pipelines": service.manager.store.folder.damaged,
        },
    }


@router.post("/v1/disarm", dependencies=TOKEN)
async def disarm_all(service: TheService) -> dict[str, list[str]]:
    """Disarm every pipeline, even one that is being created. The answer names them all."""
    pipelines = service.manager.everyone()
    await service.manager.disarm(pipelines)
    return {"disarmed": sorted(pipeline.name for pipeline in pipelines)}


@router.get("/v1/time", dependencies=TOKEN)
async def time() -> dict[str, float]:
    """The service's LSL clock in seconds, which `sent_at` and `timestamp` are on."""
    return {"time": library.now()}


@router.get("/v1/streams", dependencies=TOKEN)
async def streams(service: TheService) -> list[StreamSummary]:
    """The visible LSL streams. The search takes a second."""
    return [stream.summary for stream in await service.streams()]


@router.get("/v1/recipes", dependencies=TOKEN)
async def recipes() -> dict[str, Any]:
    """The presets, and the JSON Schema of a recipe."""
    return _RECIPES
