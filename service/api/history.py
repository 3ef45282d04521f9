"""/v1/history"""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from nervelane.service.api.common import SANDBOXED, TOKEN, PathName, TheService, file_reply
from nervelane.service.common.errors import ConflictError, RefusalError
from nervelane.service.common.replies import Reply
from nervelane.service.runtime import history_report
from nervelane.service.runtime.history import Day, PracticeScore

router = APIRouter(prefix="/v1/history", tags=["history"], dependencies=TOKEN)


class HistoryEntry(Reply):
    """A pipeline that has a history. It may have been deleted since."""

    name: str


async def _days(
    name: PathName,
    service: TheService,
    since: Annotated[date, Query(description="The first day.")] = date.min,
    until: Annotated[date, Query(description="The last day.")] = date.max,
) -> str:
    await service.history.write()
    return await service.history.store.days(name, since.isoformat(), until.isoformat())


Days = Annotated[str, Depends(_days)]


@router.get("")
async def list_histories(service: TheService) -> list[HistoryEntry]:
    """The pipelines that have one."""
    await service.history.write()
    return [HistoryEntry(name=name) for name in await service.history.store.pipelines()]


@router.get("/{name}", response_model=list[Day])
async def get_history(days: Days) -> Response:
    """The days on which the pipeline was used, oldest first."""
    return Response(days, media_type="application/json")


@router.get("/{name}/report.html", response_class=Response, responses=file_reply("text/html"))
async def get_history_report(name: PathName, days: Days, service: TheService) -> Response:
    """The same as a page to print."""
    content = await service.helpers.run(history_report.report, name, days)
    return Response(content, media_type="text/html", headers=SANDBOXED)


@router.get("/{name}/days.csv", response_class=Response, responses=file_reply("text/csv"))
async def get_history_table(days: Days, service: TheService) -> Response:
    """The same with a row for each figure."""
    return Response(await service.helpers.run(history_report.table, days), media_type="text/csv")


@router.post("/{name}/practice", status_code=204)
async def add_practice(name: PathName, score: PracticeScore, service: TheService) -> None:
    """Add the score of a run of practice."""
    usage = service.manager.get(name).usage
    if not usage.is_on:
        raise ConflictError(f'Pipeline "{name}" keeps no history. Set its setting history to true.')
    if score.reached > score.targets:
        raise RefusalError("reached: it can't be more than targets.")
    usage.note("practice", score.model_dump())
    await service.history.write()


@router.delete("/{name}", status_code=204)
async def delete_history(name: PathName, service: TheService) -> None:
    """Forget all of it. A pipeline that runs starts a new one, unless its `history` is false."""
    await service.history.write()
    await service.history.store.delete(name)
