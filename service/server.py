"""Runs the service under uvicorn."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
import ssl
import threading
from collections.abc import Callable, Iterator

import uvicorn

from nervelane.kernels.errors import NervelaneError
from nervelane.service.api.app import create_app
from nervelane.service.api.websocket_protocol import PromptWebSocket
from nervelane.service.config import Config, is_loopback
from nervelane.service.errors import UnavailableError
from nervelane.service.parts import Service
from nervelane.service.store.folder import lock_data_dir

log = logging.getLogger(__name__)

_LAST_MESSAGE_S = 0.05
_GRACE_S = 2
_EXIT_S = 5


class Server:
    """Binds when it is made, so that a port in use is a clear error and port 0 gives a known address."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._socket = listen(config.host, config.port)
        host = f"[{config.host}]" if ":" in config.host else config.host
        self.url = f"{'https' if config.tls_cert else 'http'}://{host}:{self._socket.getsockname()[1]}"
        self.stop = threading.Event()
        """Set it, from any thread, to end `run`."""

    def run(self) -> None:
        """Serve until `stop`, SIGTERM or SIGINT. Raises if the first engine can't start."""
        with self._socket, contextlib.ExitStack() as cleanup:
            cleanup.callback(lock_data_dir(self._config.data_dir).release)
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    signal.signal(number, self._on_signal)
            with asyncio.Runner(loop_factory=_loop_factory()) as runner:
                runner.run(self._serve())

    def _on_signal(self, *_: object) -> None:
        self.stop.set()
        # A write to a disk that hangs can't be cancelled. Stored files are whole or absent at any moment.
        last_resort = threading.Timer(_EXIT_S, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()

    async def _serve(self) -> None:
        config = self._config
        service = Service(config)
        try:
            server = _Uvicorn(self._uvicorn_config(service), service, self.stop)
            await service.load()
            if config.token is not None and config.tls_cert is None and not is_loopback(config.host):
                log.warning("Without TLS, anyone on the network can read the token. See --tls-cert.")
            log.info("Serving at %s, with data in %s", self.url, config.data_dir)
            gc.freeze()  # A full collection of all that was imported would stall the heartbeat.
            first_start = asyncio.create_task(self._stop_unless_ready(service))
            await server.serve([self._socket])
            if not first_start.cancel() and (error := first_start.result()):
                raise error
        finally:
            await service.close()

    async def _stop_unless_ready(self, service: Service) -> UnavailableError | None:
        try:
            await service.manager.engines.first.ready()
        except UnavailableError as error:
            self.stop.set()
            return error
        return None

    def _uvicorn_config(self, service: Service) -> uvicorn.Config:
        settings = uvicorn.Config(
            create_app(service),
            ws=PromptWebSocket,
            ws_per_message_deflate=False,
            ws_max_size=4096,
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_GRACE_S,
            ssl_certfile=self._config.tls_cert,
            ssl_keyfile=self._config.tls_key,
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


def listen(host: str, port: int) -> socket.socket:
    """A listening socket, or a clear error."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise NervelaneError(
            f"Can't listen on {host} port {port}: {error.strerror}. Choose another --port or --host."
        ) from None


def _loop_factory() -> Callable[[], asyncio.AbstractEventLoop]:
    try:
        import uvloop
    except ImportError:  # There is none for Windows.
        return asyncio.new_event_loop
    return uvloop.new_event_loop
