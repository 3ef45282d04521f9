"""Keeps the websocket connected, and the service's clock known."""

import asyncio
import contextlib
import json
import logging
import ssl
import time
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import quote, urlsplit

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
_TIMED_OUT = (asyncio.TimeoutError,)
"""It is no `OSError` in Python 3.10, on which the client runs too."""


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
        while True:
            try:
                await self._follow(inbox, notify)
            except (
                OSError,
                HTTPException,
                WebSocketException,
                *_TIMED_OUT,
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

    async def _follow(self, inbox: Inbox, notify: Callable[[], None]) -> None:
        self._ahead_s = await asyncio.to_thread(self._read_clock)
        # A proxy from the environment would add a hop that the user never asked for.
        socket = await connect(
            self._socket_url,
            additional_headers=self._headers,
            ssl=self._tls,
            proxy=None,
            compression=None,
            open_timeout=_TIMEOUT_S,
        )
        syncing = asyncio.create_task(self._keep_synchronised())
        # A closing handshake with a frozen service would only hold things up.
        abort, later = socket.transport.abort, asyncio.get_running_loop().call_later
        silence = later(_TIMEOUT_S, abort)
        try:
            while not syncing.done():
                fields = json.loads(await socket.recv())
                inbox.put(parse(fields), fields["sent_at"] + fields["valid_for_ms"] / 1000 - self._ahead_s)
                notify()
                silence.cancel()
                silence = later(_TIMEOUT_S, abort)
            syncing.result()
        finally:
            syncing.cancel()
            silence.cancel()
            abort()

    async def _keep_synchronised(self) -> None:
        while True:
            await asyncio.sleep(_SYNC_EVERY_S)
            self._ahead_s = await asyncio.to_thread(self._read_clock)

    def _read_clock(self) -> float:
        parts, bounds = urlsplit(self._url), []
        http = (
            HTTPSConnection(parts.netloc, timeout=_TIMEOUT_S, context=self._tls)
            if self._tls
            else HTTPConnection(parts.netloc, timeout=_TIMEOUT_S)
        )
        with contextlib.closing(http):
            for _ in range(_SYNC_TRIES):
                asked_at = time.monotonic()
                http.request("GET", f"{parts.path}/v1/time", headers=self._headers)
                reply = json.load(response := http.getresponse())
                if response.status in (401, 403):
                    raise AccessError(f"{self._url} refused the client: {reply['detail']}")
                # The clock was read after we asked, so an error makes messages expire early and never late.
                bounds.append(float(reply["time"]) - asked_at)
        return min(bounds)
