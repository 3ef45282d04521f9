"""Decisions on a serial line, for a microcontroller."""

import itertools
import secrets
import threading
import time
from collections import deque
from typing import Any, Literal

import serial
from pydantic import Field

from nervelane.pipelines.common.ports import FAILURES, Baud, open_port, why
from nervelane.pipelines.common.settings import Settings, Text
from nervelane.service.common.errors import ConflictError
from nervelane.service.outputs import frame

_STOPS = ("disarmed", "no_signal", "asleep")
_MOST_WAITING = 16
_STALLED_S = 0.1
_RETRY_S = 0.5
_CLOSING_S = 0.5
_REMEMBERED_S = 60.0
_BITS_PER_BYTE = 10

_sessions = itertools.count(secrets.randbelow(256))
_owners: dict["SerialOutput", tuple[str, str]] = {}
"""The port and the pipeline of each open output."""
_owning = threading.Lock()


class SerialSettings(Settings):
    """Each message as a checked frame. The port must be one that the service may open."""

    kind: Literal["serial"]
    port: Text = Field(examples=["/dev/ttyACM0", "COM3"])
    baud: Baud = 115_200

    def open(self, pipeline: str) -> "SerialOutput":
        with _owning:
            # The system's lock isn't enough: whichever was first after a replug would drive the hand.
            for port, owner in _owners.values():
                if port == self.port and owner != pipeline:
                    raise ConflictError(f'outputs: pipeline "{owner}" sends to {port} already.')
            _owners[output := SerialOutput(self)] = (self.port, pipeline)
        return output


class SerialOutput:
    """See `Output`. A thread keeps the port open, and writes no faster than the line carries.

    So nothing piles up in the system's buffers. Here, only the newest message and the events wait.
    """

    def __init__(self, settings: SerialSettings) -> None:
        self.settings: Settings = settings
        self._port, self._baud = settings.port, settings.baud
        self._session = next(_sessions) % 256
        self._waiting: deque[tuple[bytes, bool]] = deque(maxlen=_MOST_WAITING)
        """Each with whether it is an event."""
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._line_problem: str | None = None
        self._frame_problem, self._frame_problem_until = "", 0.0
        self._thread = threading.Thread(target=self._run, name="serial output", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        is_recent = time.monotonic() < self._frame_problem_until
        return self._line_problem or (self._frame_problem if is_recent else None)

    def send(self, message: dict[str, Any], encoded: bytes) -> None:
        try:
            content = frame.encode(message, self._session)
        except ValueError as error:
            self._frame_problem = f"A stop was sent to {self._port} in place of a message, since {error}."
            self._frame_problem_until = time.monotonic() + _REMEMBERED_S
            message = {key: message[key] for key in ("sent_at", "valid_for_ms", "events") if key in message}
            message |= {"state": "rejected", "label": "", "controls": {}, "fresh": False}
            content = frame.encode(message, self._session)
        with self._changed:
            if message["state"] in _STOPS:  # No command may follow, and none need hold it up.
                self._waiting.clear()
            elif self._waiting and not self._waiting[-1][1]:
                self._waiting.pop()
            self._waiting.append((content, message["fresh"] and "event" in message))
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify()
        self._thread.join(_CLOSING_S)
        with _owning:
            _owners.pop(self, None)

    def _run(self) -> None:
        while True:
            try:
                with open_port(self._port, self._baud, write_timeout=_STALLED_S) as line:
                    self._write_all(line)
            except FAILURES as error:
                self._line_problem = f"Can't send to {self._port}: {why(error)}."
            if self._closed.wait(_RETRY_S):
                return

    def _write_all(self, line: serial.Serial) -> None:
        while (content := self._next()) is not None:
            try:
                line.write(content)
                self._line_problem = None
            except serial.SerialTimeoutException:
                line.reset_output_buffer()
                self._line_problem = f"The device on {self._port} doesn't read."
            line.read(line.in_waiting)  # A sketch that prints would wait if nobody read.
            time.sleep(len(content) * _BITS_PER_BYTE / self._baud)

    def _next(self) -> bytes | None:
        """None once the output is closed and all has left."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed.is_set())
            return self._waiting.popleft()[0] if self._waiting else None
