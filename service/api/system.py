"""Health, metrics, the clock, and what is there to be used."""

from importlib.metadata import version
from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import Field

from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.discovery import StreamSummary
from nervelane.pipelines.recipes.loading import PRESETS, load_recipe
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.service.api.common import TOKEN, TheService
from nervelane.service.common.errors import UnavailableError
from nervelane.service.common.replies import Reply
from nervelane.service.processes.supervisor import EngineStatus
from nervelane.service.runtime.status import statuses

router = APIRouter(tags=["service"])

_VERSION = version("nervelane")


class Liveness(Reply):
    """The service runs."""

    status: Literal["ok"] = "ok"


class Readiness(Reply):
    """Every engine runs."""

    status: Literal["ready"] = "ready"
    backend: str


class Damaged(Reply):
    """Why a stored file didn't load, by its name."""

    models: dict[str, str]
    pipelines: dict[str, str]


class ServiceStatus(Reply):
    """How the service stands."""

    version: str
    engines: list[EngineStatus]
    damaged: Damaged
    allowed_ports: list[str]
    """The serial ports and the wireless boards that the operator lets the service open."""


class Disarmed(Reply):
    """The name of every pipeline."""

    disarmed: list[str]


class Clock(Reply):
    """Seconds on the service's LSL clock, which `sent_at` and `timestamp` are on."""

    time: float


class Recipes(Reply):
    """The presets by name, and the JSON Schema of a recipe."""

    presets: dict[str, dict[str, Any]]
    recipe_schema: dict[str, Any] = Field(serialization_alias="schema")


# Made once, and before any pipeline runs: it is tens of milliseconds of pure Python.
_RECIPES = Recipes(
    presets={name: load_recipe(name).model_dump(mode="json") for name in PRESETS},
    recipe_schema=Recipe.model_json_schema(),
)


@router.get("/healthz")
async def live() -> Liveness:
    """Answers while the service runs."""
    return Liveness()


@router.get("/readyz")
async def ready(service: TheService) -> Readiness:
    """503 while an engine is starting or restarting."""
    engines = service.manager.engines
    if not engines.are_ready:
        raise UnavailableError("An engine is starting. /v1/status tells more.")
    return Readiness(backend=engines.first.backend)


@router.get("/metrics", response_class=PlainTextResponse, dependencies=TOKEN)
async def metrics(service: TheService) -> Response:
    """Prometheus metrics."""
    manager = service.manager
    pipelines = await statuses(list(manager.pipelines.values()))
    engines = manager.engines.describe()
    return Response(await service.metrics.render(pipelines, engines), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/status", dependencies=TOKEN)
async def status(service: TheService) -> ServiceStatus:
    """The engines, and any stored file that didn't load."""
    return ServiceStatus(
        version=_VERSION,
        allowed_ports=list(service.config.allowed_ports),
        engines=service.manager.engines.describe(),
        damaged=Damaged(models=service.models.folder.damaged, pipelines=service.manager.store.folder.damaged),
    )


@router.post("/v1/disarm", dependencies=TOKEN)
async def disarm_all(service: TheService) -> Disarmed:
    """Disarm every pipeline, even one that is being created."""
    pipelines = service.manager.everyone()
    await service.manager.disarm(pipelines)
    return Disarmed(disarmed=sorted(pipeline.name for pipeline in pipelines))


@router.get("/v1/time", dependencies=TOKEN)
async def time() -> Clock:
    """Read the clock, to tell whether a message has expired."""
    return Clock(time=library.now())


@router.get("/v1/streams", dependencies=TOKEN)
async def streams(service: TheService) -> list[StreamSummary]:
    """The visible LSL streams. The search takes a second."""
    return [stream.summary for stream in await service.streams()]


@router.get("/v1/recipes", dependencies=TOKEN)
async def recipes() -> Recipes:
    """What a job can train."""
    return _RECIPES
