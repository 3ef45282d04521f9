"""Starts and stops the service."""

import asyncio
import contextlib
import gc
import os
import signal
import socket
import threading
from collections.abc import Callable

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common import ending
from nervelane.service.common.config import Config
from nervelane.service.processes.engine_process import EngineProcess
from nervelane.service.store.folder import lock_data_dir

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
        """Serve until `stop`, a signal, or the window's closing. Raises if the first engine can't start."""
        with self._socket, contextlib.ExitStack() as cleanup:
            cleanup.callback(lock_data_dir(self._config.data_dir).release)
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGINT, self._on_signal)
                ending.on_request(self._on_signal)
            ending.take_children_along()
            with asyncio.Runner(loop_factory=loop_factory()) as runner:
                runner.run(self._serve())

    def _on_signal(self, *_: object) -> None:
        self.stop.set()
        # A write to a disk that hangs can't be cancelled. Stored files are whole or absent at any moment.
        last_resort = threading.Timer(_EXIT_S, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()

    async def _serve(self) -> None:
        async with contextlib.AsyncExitStack() as cleanup:
            # The engine loads its kernels while this process imports the rest of itself.
            engine = None
            with contextlib.suppress(OSError):  # Its supervisor tries again, and says what is wrong.
                engine = await EngineProcess.start(0, self._config.backend, self._config)
                cleanup.push_async_callback(engine.kill)
            cleanup.callback(gc.enable)
            gc.disable()  # Until `serve` has frozen all that was imported.
            from nervelane.service.app.serving import serve

            await serve(self._config, engine, self._socket, self.url, self.stop)


def listen(host: str, port: int) -> socket.socket:
    """A listening socket, or a clear error."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise NervelaneError(
            f"Can't listen on {host} port {port}: {error.strerror}. Choose another --port or --host."
        ) from None


def loop_factory() -> Callable[[], asyncio.AbstractEventLoop]:
    """The fastest event loop there is."""
    try:
        import uvloop
    except ImportError:  # There is none for Windows.
        return asyncio.new_event_loop
    return uvloop.new_event_loop
