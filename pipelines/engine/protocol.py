"""Messages between the service and its child processes: two lengths, a JSON object, and raw bytes."""

import os
import signal
import struct
import sys
import threading
from typing import IO, Any

from pydantic_core import from_json, to_json

HEADER = struct.Struct("<II")

Frame = tuple[dict[str, Any], bytes]


def encode(message: dict[str, Any], blob: bytes = b"") -> bytes:
    """One frame. Dataclasses become objects, and numbers that aren't finite become null."""
    text = to_json(message, inf_nan_mode="null")
    return HEADER.pack(len(text), len(blob)) + text + blob


def take_frames(buffer: bytearray) -> list[Frame]:
    """Remove the complete frames from the start of `buffer`."""
    frames, start = [], 0
    while len(buffer) - start >= HEADER.size:
        text_size, blob_size = HEADER.unpack_from(buffer, start)
        text_start = start + HEADER.size
        end = text_start + text_size + blob_size
        if end > len(buffer):
            break
        frames.append((from_json(buffer[text_start : end - blob_size]), bytes(buffer[end - blob_size : end])))
        start = end
    del buffer[:start]
    return frames


class ParentLink:
    """A child's end: frames on its standard input and output."""

    def __init__(self) -> None:
        # The parent decides when the child ends, so that Ctrl-C lets it send its last safe messages first.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        _end_with_parent()
        # Whatever a library prints must not land between two frames.
        self._output: IO[bytes] = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._input: IO[bytes] = os.fdopen(os.dup(0), "rb")
        self._sending = threading.Lock()

    def send(self, message: dict[str, Any], blob: bytes = b"") -> None:
        """Send a frame, from any thread. The process ends if the parent has gone."""
        frame = encode(message, blob)
        with self._sending:
            try:
                self._output.write(frame)
                self._output.flush()
            except OSError:
                os._exit(0)

    def receive(self) -> Frame:
        """Wait for a frame. The process ends if the parent has gone."""
        text_size, blob_size = HEADER.unpack(self._read(HEADER.size))
        return from_json(self._read(text_size)), self._read(blob_size)

    def _read(self, size: int) -> bytes:
        content = self._input.read(size)
        if len(content) < size:
            os._exit(0)
        return content


def _end_with_parent() -> None:
    """A frozen child wouldn't notice that its pipe has closed. On Linux, the kernel can end it."""
    if sys.platform == "linux":
        import ctypes

        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, int(signal.SIGKILL))
