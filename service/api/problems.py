"""Every error as an RFC 9457 problem document."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.requests import HTTPConnection
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common.settings import MOST_ERRORS, explain
from nervelane.service.common.errors import RefusalError
from nervelane.service.common.replies import Reply

MEDIA_TYPE = "application/problem+json"

DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
    for status in ("4XX", "5XX")
}
"""FastAPI would file a `model` under application/json, so `create_app` adds it to the document."""


class Problem(Reply):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """What is wrong, with the remedy."""


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """A problem document."""
    document = Problem.model_construct(title=HTTPStatus(status).phrase, status=status, detail=detail)
    # A detail may quote a request's lone surrogate, which only an escape can carry.
    return Response(json.dumps(dict(document)), status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    """Make the application answer each kind of exception with one."""
    for kind in (NervelaneError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(connection: HTTPConnection, error: Exception) -> Response:
    match error:
        case NervelaneError():
            return problem(error.status if isinstance(error, RefusalError) else 422, str(error))
        case RequestValidationError(body=bytes()):
            return problem(415, "The body must be JSON, sent with Content-Type: application/json.")
        case RequestValidationError():
            first = [_readable(each) for each in error.errors()[:MOST_ERRORS]]
            return problem(422, explain(first, len(error.errors()) - len(first)))
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case ClientDisconnect():
            return problem(400, "The body was cut short.")
    return problem(500, "The service failed at this request. Its log has the cause.")


def _readable(error: dict[str, Any]) -> dict[str, Any]:
    if error["type"] == "json_invalid":
        return {**error, "loc": (), "msg": f"The body is not valid JSON: {error['ctx']['error']}"}
    return {**error, "loc": error["loc"][1:] or error["loc"]}
