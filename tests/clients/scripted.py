"""A service that says what a case tells it to, on a websocket or on a serial line."""

import asyncio
import contextlib
import json
import socket
import threading
import time

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route, WebSocketRoute

from nervelane.service.outputs.serial_line import SerialSettings
from tests.support.processes import wait_for

HEARTBEAT_S = 0.03


class Script:
    """Fills a message in, and repeats it."""

    def __init__(self):
        self.clock_s = self.starts = self.events = 0
        self._latest, self._lock, self._closed = None, threading.Lock(), threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()

    def now(self):
        return time.monotonic() + self.clock_s

    def send(self, fields):
        with self._lock:
            self._latest, self.events = fields, fields.get("events", 0)
            self._emit(fields)

    def freeze(self):
        with self._lock:
            self._latest = None

    def die(self):
        self.freeze()
        self._disconnect()

    def restart(self, clock_s):
        """Returns the fields of its first message, which no start before it had."""
        self.die()
        self.clock_s, self.starts = clock_s, self.starts + 1
        self._connect()
        self.send(first := {"state": "warming_up", "reason": f"start {self.starts}"})
        return first

    def close(self):
        self._closed.set()
        self.die()

    def _beat(self):
        while not self._closed.wait(HEARTBEAT_S):
            with self._lock:
                if self._latest is not None:
                    self._emit(self._latest | {"fresh": False})

    def _emit(self, fields):
        # An event can't be sent again, so it lasts through any stall of a busy machine.
        message = {
            "label": "rest",
            "controls": {},
            "fresh": True,
            "valid_for_ms": 60_000 if "event" in fields else 1000,
        }
        message |= fields
        message["sent_at"] = self.now() - message.pop("age_ms", 0) / 1000
        self._write(message)


class SerialScript(Script):
    def __init__(self, port):
        self._settings, self.output = SerialSettings(kind="serial", port=str(port)), None
        super().__init__()

    def _connect(self):
        self.output = self._settings.open("hand")

    def _disconnect(self):
        if self.output is not None:
            self.output.close()

    def _write(self, message):
        self.output.send(message, b"")


class SocketScript(Script):
    """It wants the token `secret`."""

    def __init__(self):
        self._listening = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listening.getsockname()[1]}"
        self._is_up, self._queues, self._loop = False, [], asyncio.new_event_loop()
        routes = [Route("/v1/time", self._time), WebSocketRoute("/v1/pipelines/hand/decisions", self._follow)]
        self._server = uvicorn.Server(
            uvicorn.Config(Starlette(routes=routes), log_config=None, lifespan="off")
        )
        serving = self._server.serve([self._listening])
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[serving], daemon=True)
        self._thread.start()
        super().__init__()

    def close(self):
        super().close()
        self._server.should_exit = True
        self._thread.join()
        self._loop.close()

    async def _time(self, request):
        if request.headers.get("authorization") != "Bearer secret":
            return JSONResponse({"detail": "Send the token."}, 401)
        return JSONResponse({"time": self.now()}) if self._is_up else JSONResponse({"detail": "Down."}, 503)

    async def _follow(self, connection):
        offered = connection.scope["subprotocols"]
        if not self._is_up or (
            connection.headers.get("authorization") != "Bearer secret" and offered != ["bearer.secret"]
        ):
            return await connection.close()
        self._queues.append(queue := asyncio.Queue())
        with contextlib.suppress(Exception):
            await connection.accept(next(iter(offered), None))
            while (text := await queue.get()) is not None:
                await connection.send_text(text)
        self._queues.remove(queue)
        return None

    def _connect(self):
        self._is_up = True

    def _disconnect(self):
        self._is_up = False
        wait_for(lambda: self._put(None) or not self._queues)

    def _write(self, message):
        self._put(json.dumps(message, ensure_ascii=False))

    def _put(self, text):
        for queue in list(self._queues):
            self._loop.call_soon_threadsafe(queue.put_nowait, text)
