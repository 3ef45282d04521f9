"""Keeps the websocket connected, and the service's clock known."""

import asyncio
import json
import logging
import ssl
import time
from collections.abc import Callable
from urllib.parse import quote, urlsplit

import httpx
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from nervelane.kernels.errors import NervelaneError
from nervelane.service.client.inbox import Inbox
from nervelane.service.client.message import parse

log = logging.getLogger(__name__)

_TIMEOUT_S = 2.0
_RETRY_S = 0.25
_SYNC_EVERY_S = 10.0
_SYNC_TRIES = 3


class AccessError(NervelaneError):
    """The service refused the client, and trying again won't help."""


class Link:
    """Fills an inbox, and calls `notify` after each change to it."""

    def __init__(self, url: str, pipeline: str, token: str | None, tls: ssl.SSLContext | None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise NervelaneError(
                f'"{url}" is not the address of a service. Write it like http://127.0.0.1:8750.'
            )
        self._url = url.rstrip("/")
        self._socket_url = f"ws{self._url[4:]}/v1/pipelines/{quote(pipeline, safe='')}/decisions"
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._tls = (tls or ssl.create_default_context()) if parts.scheme == "https" else None
        self._ahead_s = 0.0
        """How far the service's clock is ahead of ours, at most."""

    async def run(self, inbox: Inbox, notify: Callable[[], None]) -> None:
        """Until it is cancelled, or fails for good."""
        # A proxy from the environment would add a hop that the user never asked for.
        http = httpx.AsyncClient(
            headers=self._headers, verify=self._tls or False, timeout=_TIMEOUT_S, trust_env=False
        )
        async with http:
            while True:
                try:
                    await self._follow(http, inbox, notify)
                except (
                    OSError,
                    httpx.HTTPError,
                    WebSocketException,
                    ValueError,
                    KeyError,
                    TypeError,
                ) as error:
                    log.debug("The link to %s is down: %r", self._url, error)
                except Exception as error:
                    inbox.lose(error)
                    notify()
                    return
                inbox.lose()
                notify()
                await asyncio.sleep(_RETRY_S)

    async def _follow(self, http: httpx.AsyncClient, inbox: Inbox, notify: Callable[[], None]) -> None:
        await self._synchronise(http)
        socket = await connect(
            self._socket_url,
            additional_headers=self._headers,
            ssl=self._tls,
            proxy=None,
            compression=None,
            open_timeout=_TIMEOUT_S,
        )
        syncing = asyncio.create_task(self._keep_synchronised(http))
        try:
            while not syncing.done():
                async with asyncio.timeout(_TIMEOUT_S):
                    fields = json.loads(await socket.recv())
                inbox.put(parse(fields), fields["sent_at"] + fields["valid_for_ms"] / 1000 - self._ahead_s)
                notify()
            syncing.result()
        finally:
            syncing.cancel()
            socket.transport.abort()  # A closing handshake with a frozen service would only hold things up.

    async def _keep_synchronised(self, http: httpx.AsyncClient) -> None:
        while True:
            await asyncio.sleep(_SYNC_EVERY_S)
            await self._synchronise(http)

    async def _synchronise(self, http: httpx.AsyncClient) -> None:
        bounds = []
        for _ in range(_SYNC_TRIES):
            asked_at = time.monotonic()
            response = await http.get(f"{self._url}/v1/time")
            if response.status_code in (401, 403):
                raise AccessError(f"{self._url} refused the client: {response.json()['detail']}")
            # The clock was read after we asked, so an error makes messages expire early and never late.
            bounds.append(response.raise_for_status().json()["time"] - asked_at)
        self._ahead_s = min(bounds)
