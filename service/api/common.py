"""What the routes share."""

import asyncio
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import Depends, Path, Response
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer
from pydantic_core import to_json

from nervelane.service.api.service import Service
from nervelane.service.common.replies import Reply
from nervelane.service.store.folder import NAME_PATTERN, FileName


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


def as_json(body: Any, status: int = 200) -> Response:
    """For large or frequent answers. FastAPI would visit each value, on the thread that sends decisions."""
    return Response(to_json(body, inf_nan_mode="null"), status, media_type="application/json")


async def as_json_list(items: Iterable[Any]) -> Response:
    """The same for a list that may be long: each item is a step of its own."""
    texts = []
    for item in list(items):
        texts.append(to_json(item, inf_nan_mode="null"))
        await asyncio.sleep(0)
    return Response(b"[%b]" % b",".join(texts), media_type="application/json")


TheService = Annotated[Service, Depends(_service)]
PathName = Annotated[str, Path(pattern=NAME_PATTERN)]
PathFileName = Annotated[FileName, Path()]

TOKEN = [Depends(HTTPBearer(auto_error=False, description="Needed where the service has a token."))]
"""Only puts the token into the OpenAPI document. The guard checks it."""

SANDBOXED = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}
"""A report holds names from the user's files. In a sandbox, nothing in it can act as the service's origin."""

FILE = {"type": "string", "format": "binary"}
FILE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {"schema": FILE}}}}


def or_created(reply: type[Reply]) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that answers 201 where the name is new."""
    return {201: {"model": reply, "description": "Created"}}


def file_reply(media_type: str = "application/octet-stream") -> dict[int | str, dict[str, Any]]:
    """The `responses` of a download."""
    return {200: {"content": {media_type: {"schema": FILE}}}}
