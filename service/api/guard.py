"""Stands before every route: the Host, the Origin, the token and the size of the body."""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from fastapi import Response
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nervelane.pipelines.limits import MOST_MODEL_BYTES
from nervelane.service.api.console import CONSOLE_FILES
from nervelane.service.api.problems import problem
from nervelane.service.config import Config, is_loopback

DOCS_FILES = "/docs/files"
BEARER_PROTOCOL = "bearer."
MOST_JSON_BYTES = 1 << 20

_OPEN_FOLDERS = (f"{DOCS_FILES}/", f"{CONSOLE_FILES}/")
_OPEN_PATHS = ("/", "/healthz", "/readyz", "/docs", "/openapi.json")
"""They tell nothing of the user's data, and probes and browsers can't send a token to them."""


class Guard:
    """ASGI middleware, for HTTP and websockets alike."""

    def __init__(self, app: ASGIApp, config: Config) -> None:
        self._app, self._config = app, config
        self._is_exposed = not is_loopback(config.host)
        own_names = (
            (config.host, socket.gethostname(), f"{socket.gethostname()}.local") if self._is_exposed else ()
        )
        self._hosts = {name.lower() for name in (*config.allowed_hosts, *own_names)}
        self._origins = {origin.lower() for origin in config.allowed_origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        limit = self._body_limit(scope["path"])
        too_large = f"The body is over the limit of {limit >> 20} MiB."
        length = headers.get("content-length", "")
        refusal = self._refusal(scope, headers)
        if refusal is None and length.isdecimal() and int(length) > limit:
            refusal = problem(413, too_large)
        if refusal is not None:
            await refusal(scope, receive, send)
            return

        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        await self._app(scope, receive_within_limit, send)

    def _refusal(self, scope: Scope, headers: Headers) -> Response | None:
        # A web page can point its own name at 127.0.0.1. Only the Host header gives that away.
        host = headers.get("host", "").lower()
        if not self._knows_host(host):
            return problem(403, f'The service is not known as "{host}". If it should be, add --allow-host.')
        # Any page may open a websocket or post a form. The browser says which page it was.
        origin = headers.get("origin", "").lower()
        if (
            "origin" in headers
            and origin not in self._origins
            and origin not in (f"http://{host}", f"https://{host}")
        ):
            return problem(
                403, f'Pages from "{origin}" may not use the service. To let them, add --allow-origin.'
            )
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
            return (
                is_loopback(name)
                or name in self._hosts
                or (self._is_exposed and bool(ipaddress.ip_address(name)))
            )
        except ValueError:
            return False

    def _has_token(self, scope: Scope, headers: Headers) -> bool:
        if self._config.token is None:
            return True
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        offered = [credentials.strip()] if scheme.lower() == "bearer" else []
        protocols = scope.get("subprotocols", ())
        offered += [
            name.removeprefix(BEARER_PROTOCOL) for name in protocols if name.startswith(BEARER_PROTOCOL)
        ]
        token = self._config.token.get_secret_value().encode()
        return any(secrets.compare_digest(offer.encode(errors="replace"), token) for offer in offered)

    def _body_limit(self, path: str) -> int:
        if path.startswith("/v1/models/"):
            return MOST_MODEL_BYTES
        return self._config.max_recording_mb << 20 if path.startswith("/v1/recordings/") else MOST_JSON_BYTES
