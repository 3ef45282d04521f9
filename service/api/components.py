"""/v1/pipelines/{name}/components"""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import StrictBool

from nervelane.pipelines.common.settings import Settings, Text
from nervelane.service.api.common import PathName, TheService, as_json
from nervelane.service.common.errors import NotFoundError, UnavailableError
from nervelane.service.runtime.cleaning import ComponentList, ComponentSet
from nervelane.service.runtime.pipeline import LivePipeline

router = APIRouter(prefix="/{name}/components")


class OverruleRequest(Settings):
    """A user's word on one component."""

    removed: StrictBool | None
    """Null gives the choice back to the rules."""
    revision: Text | None = None
    """That of the list which the number came from. If a refit has come between, the request is refused."""


def _components(pipeline: LivePipeline) -> ComponentSet:
    if pipeline.model is None and pipeline.stored.settings.model is not None:
        raise UnavailableError(pipeline.problem or "The pipeline is not running.")
    if pipeline.components is None:
        raise NotFoundError(
            f'Pipeline "{pipeline.name}" has no components. They need a model with an ica stage.'
        )
    return pipeline.components


def _listing(pipeline: LivePipeline) -> Response:
    return as_json(_components(pipeline).describe(pipeline.stored.overrules, pipeline.refits.describe()))


@router.get("", response_model=ComponentList)
async def list_components(name: PathName, service: TheService) -> Response:
    """The ICA components, each with its scores and its scalp map, and whether it is removed."""
    return _listing(service.manager.get(name))


@router.patch("/{component}", response_model=ComponentList)
async def overrule_component(
    name: PathName, component: Annotated[int, Path(ge=0)], choice: OverruleRequest, service: TheService
) -> Response:
    """Keep or remove a component. That follows its scalp map through refits, and lasts across restarts."""
    async with service.manager.editing(name) as pipeline:
        found = _components(pipeline)
        overrules = found.overruled(pipeline.stored.overrules, component, choice.removed, choice.revision)
        await service.manager.overrule(pipeline, found, overrules)
        return _listing(pipeline)


@router.post("/refit", response_model=ComponentList)
async def refit_components(name: PathName, service: TheService) -> Response:
    """Refit now. It returns when the fit is over, and `refit.outcome` says how it ended."""
    pipeline = service.manager.get(name)
    _components(pipeline)
    await pipeline.refits.run_now()
    return _listing(pipeline)


@router.post("/reset", response_model=ComponentList)
async def reset_components(name: PathName, service: TheService) -> Response:
    """Go back to the components of training, with no overrules."""
    async with service.manager.editing(name) as pipeline:
        found = _components(pipeline)
        others = tuple(each for each in pipeline.stored.overrules if each.model_id != found.model_id)
        await service.manager.overrule(pipeline, found.as_trained(), others)
        return _listing(pipeline)
