"""Runs the service under uvicorn."""

import asyncio
import contextlib
import gc
import importlib
import logging
import socket
import ssl
import sys
import threading
from collections.abc import Iterator
from typing import cast

import uvicorn
from starlette.concurrency import run_in_threadpool

from nervelane.kernels.errors import NervelaneError
from nervelane.service.api.connections import IDLE_S, ClientConnections
from nervelane.service.api.service import Service
from nervelane.service.api.turns import InTurns, Turns
from nervelane.service.api.websocket_protocol import PromptWebSocket
from nervelane.service.app.application import create_app
from nervelane.service.common.config import Config, is_loopback
from nervelane.service.common.errors import UnavailableError
from nervelane.service.processes.engine_process import EngineProcess

log = logging.getLogger(__name__)

_LAST_MESSAGE_S = 0.05
_GRACE_S = 2
_YOUNG_OBJECTS = 10_000
"""With the usual 700, one busy read of the engines would start a collection, which finds nothing."""


async def serve(
    config: Config,
    first_engine: EngineProcess | None,
    listening: socket.socket,
    url: str,
    stop: threading.Event,
) -> None:
    """Serve until `stop` is set. Raises if the first engine can't start."""
    service = Service(config, first_engine)
    try:
        server = _Uvicorn(_uvicorn_config(service), service, stop)
        gc.freeze()  # A full collection of all that was imported would stall the heartbeat.
        gc.enable()
        gc.set_threshold(_YOUNG_OBJECTS)
        sys.setswitchinterval(0.0005)  # So long may a thread of this process keep the loop waiting.
        # From here on the loop runs, and may hear at once that the engine has failed.
        first_start = asyncio.create_task(_stop_unless_ready(service, stop))
        await service.load()
        # NumPy and Starlette's threads would each import for over 10 ms on first use, and hold up decisions.
        await run_in_threadpool(importlib.import_module, "numpy.ma")
        if config.token is not None and config.tls_cert is None and not is_loopback(config.host):
            log.warning("Without TLS, anyone on the network can read the token. See --tls-cert.")
        log.info("Serving at %s, with data in %s. The console is at that address.", url, config.data_dir)
        await server.serve([listening])
        if not first_start.cancel() and (error := first_start.result()):
            raise error
    finally:
        await service.close()


async def _stop_unless_ready(service: Service, stop: threading.Event) -> UnavailableError | None:
    try:
        await service.manager.engines.first.ready()
    except UnavailableError as error:
        stop.set()
        return error
    return None


def _uvicorn_config(service: Service) -> uvicorn.Config:
    turns = Turns()
    settings = uvicorn.Config(
        InTurns(create_app(service), turns),
        http=cast("type[asyncio.Protocol]", ClientConnections(turns, service.config.max_subscribers)),
        ws=PromptWebSocket,
        ws_per_message_deflate=False,
        ws_max_size=4096,
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=round(IDLE_S),  # Its own 5 s would race with clients that reuse for as long.
        timeout_graceful_shutdown=_GRACE_S,
        ssl_certfile=service.config.tls_cert,
        ssl_keyfile=service.config.tls_key,
    )
    try:
        settings.load()
    except ssl.SSLError as error:
        raise NervelaneError(
            f"--tls-cert and --tls-key must be a matching pair of PEM files: {error}"
        ) from None
    return settings


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service, stop: threading.Event) -> None:
        super().__init__(config)
        self._service, self._stop = service, stop

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        # uvicorn would raise the signal again when it returns, before the children have been ended.
        yield

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stop.is_set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.manager.go_safe()
        await asyncio.sleep(_LAST_MESSAGE_S)
        await super().shutdown(sockets)
