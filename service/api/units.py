"""/v1/pipelines/{name}/units"""

from fastapi import APIRouter, Response

from nervelane.service.api.common import PathName, TheService, as_json
from nervelane.service.common.errors import NotFoundError, UnavailableError
from nervelane.service.runtime.pipeline import LivePipeline
from nervelane.service.runtime.refits import RefitStatus
from nervelane.service.runtime.units import Units, units_of

router = APIRouter(prefix="/{name}/units")


class UnitList(Units):
    """A pipeline's motor units, and how their refits stand."""

    refit: RefitStatus


def _listing(pipeline: LivePipeline) -> UnitList:
    if pipeline.model is None and pipeline.stored.settings.model is not None:
        raise UnavailableError(pipeline.problem or "The pipeline is not running.")
    if (units := units_of(pipeline.model, pipeline.refits.followed)) is None:
        raise NotFoundError(
            f'Pipeline "{pipeline.name}" has no motor units. They need a model from `nervelane decompose`.'
        )
    return UnitList(**dict(units), refit=pipeline.refits.describe())


@router.get("", response_model=UnitList)
async def list_units(name: PathName, service: TheService) -> Response:
    """The motor units, each with whether it is still found."""
    return as_json(_listing(service.manager.get(name)))


@router.post("/refit", response_model=UnitList)
async def refit_units(name: PathName, service: TheService) -> Response:
    """Refit now. It returns when the fit is over, and `refit.outcome` says how it ended."""
    pipeline = service.manager.get(name)
    _listing(pipeline)
    await pipeline.refits.run_now()
    return as_json(_listing(pipeline))
