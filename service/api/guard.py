"""Stands before every route: the Host, the Origin, the token and the body's size and pace."""

import asyncio
import ipaddress
import secrets
import socket
import time
from urllib.parse import urlsplit

from fastapi import Response
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nervelane.pipelines.common.limits import MOST_MODEL_BYTES
from nervelane.service.api.console import CONSOLE_FILES
from nervelane.service.api.problems import problem
from nervelane.service.common.config import Config, is_loopback

DOCS_FILES = "/docs/files"
BEARER_PROTOCOL = "bearer."
MOST_JSON_BYTES = 1 << 20
MOST_JSON_VALUES = 10_000
"""Checking a body is one step of a route, which this keeps short. It has room for 4,096 channels twice."""
STALLED_S = 15.0
_LEAST_BYTES_PER_S = 1000

_OPEN_FOLDERS = (f"{DOCS_FILES}/", f"{CONSOLE_FILES}/")
_OPEN_PATHS = ("/", "/healthz", "/readyz", "/docs", "/openapi.json")
"""They tell nothing of the user's data, and probes and browsers can't send a token to them."""


class Guard:
    """ASGI middleware, for HTTP and websockets alike."""

    def __init__(self, app: ASGIApp, config: Config) -> None:
        self._app, self._config = app, config
        self._is_exposed = not is_loopback(config.host)
        machine = socket.gethostname()
        own_names = (config.host, machine, f"{machine}.local") if self._is_exposed else ()
        self._hosts = {name.lower() for name in (*config.allowed_hosts, *own_names)}
        self._origins = {origin.lower() for origin in config.allowed_origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        limit_of_file = self._file_limit(scope)
        limit = limit_of_file or MOST_JSON_BYTES
        too_large = f"The body is over the limit of {limit >> 20} MiB."
        length = headers.get("content-length", "")
        refusal = self._refusal(scope, headers)
        if refusal is None and length.isdecimal() and int(length) > limit:
            refusal = problem(413, too_large)
        if refusal is not None:
            await refusal(scope, receive, send)
            return

        body = _Body(receive, limit, too_large, is_json=limit_of_file is None)
        await self._app(scope, body.receive if scope["type"] == "http" else receive, send)

    def _refusal(self, scope: Scope, headers: Headers) -> Response | None:
        # A web page can point its own name at 127.0.0.1. Only the Host header gives that away.
        host = headers.get("host", "").lower()
        if not self._knows_host(host):
            return problem(403, f'The service is not known as "{host}". If it should be, add --allow-host.')
        # Any page may open a websocket or post a form. The browser says which page it was.
        origin = headers.get("origin", "").lower()
        if "origin" in headers and origin not in (*self._origins, f"http://{host}", f"https://{host}"):
            detail = f'Pages from "{origin}" may not use the service. To let them, add --allow-origin.'
            return problem(403, detail)
        path = scope["path"]
        if path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS) or self._has_token(scope, headers):
            return None
        return problem(
            401,
            "Send the service's token as `Authorization: Bearer <token>`, "
            "or as the subprotocol `bearer.<token>`.",
            {"WWW-Authenticate": "Bearer"},
        )

    def _knows_host(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            is_named = is_loopback(name) or name in self._hosts
            return is_named or (self._is_exposed and bool(ipaddress.ip_address(name)))
        except ValueError:
            return False

    def _has_token(self, scope: Scope, headers: Headers) -> bool:
        if self._config.token is None:
            return True
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        offered = [credentials.strip()] if scheme.lower() == "bearer" else []
        bearers = (name for name in scope.get("subprotocols", ()) if name.startswith(BEARER_PROTOCOL))
        offered += [name.removeprefix(BEARER_PROTOCOL) for name in bearers]
        token = self._config.token.get_secret_value().encode()
        return any(secrets.compare_digest(offer.encode(errors="replace"), token) for offer in offered)

    def _file_limit(self, scope: Scope) -> int | None:
        """None unless the body is a file, which goes to the disk as it comes."""
        method, path = scope.get("method"), scope["path"]
        if path.startswith("/v1/models/"):
            return MOST_MODEL_BYTES
        is_recording = method == "PUT" and path.startswith("/v1/recordings/")
        return self._config.max_recording_mb << 20 if is_recording else None


class _Body:
    """Refuses a body as it comes, before anything parses it."""

    def __init__(self, receive: Receive, limit: int, too_large: str, *, is_json: bool) -> None:
        self._receive, self._limit, self._too_large, self._is_json = receive, limit, too_large, is_json
        self._bytes = self._values = 0
        self._patience_s: float | None = STALLED_S

    async def receive(self) -> Message:
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._patience_s):
                message = await self._receive()
        except TimeoutError:
            detail = f"The body stopped coming for {STALLED_S:g} s, or came too slowly. Send it again."
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        piece = message.get("body", b"")
        if self._patience_s is not None and message.get("more_body"):
            earned_s = len(piece) / _LEAST_BYTES_PER_S - (time.monotonic() - started)
            self._patience_s = min(self._patience_s + earned_s, STALLED_S)
        else:
            self._patience_s = None  # What is received from now on is the end of the connection.
        self._bytes += len(piece)
        if self._bytes > self._limit:
            raise HTTPException(413, self._too_large)
        if self._is_json:
            # Every value but the first comes after one of these, so this counts at least the values.
            self._values += sum(map(piece.count, (b",", b"[", b"{")))
            if self._values > MOST_JSON_VALUES:
                raise HTTPException(413, f"The body is over the limit of {MOST_JSON_VALUES:,} values.")
        return message
