"""Inlets that never block for long and never reconnect by themselves.

liblsl's own recovery would resume in silence from an outlet that came back with another rate or labels.
"""

import contextlib
import ctypes
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels.triggers import Onsets, named_column, value_column
from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.common.limits import MOST_CHANNELS, MOST_RATE_HZ
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.discovery import Found

_TIMEOUT_S = 2.0
_CORRECTION_EVERY_S = 1.0
_BUFFER_VALUES = 1 << 22
_PULL_VALUES = 1 << 20
_NO_WAIT = ctypes.c_double(0)
SPEED_FIELD = "playback_speed"


class _AsStreamError:
    """Turns liblsl's errors into `StreamError`.

    From Python 3.12 on, a `contextmanager` that does so leaves its callers' frames in a reference cycle.
    A lost inlet would keep its thread and sockets until a collection, which might end them during a hop.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        errors = library.pylsl().util
        if isinstance(error, errors.TimeoutError):
            raise StreamError(f'Stream "{self._name}" is visible, but does not answer.') from None
        if isinstance(error, errors.LostError | errors.InternalError):
            raise StreamError(f'Stream "{self._name}" was lost.') from None


class _Inlet:
    def __init__(self, found: Found, buffer: int) -> None:
        self.found = found
        self.channels: int = found.summary["channels"]
        self._lsl = library.pylsl()
        self._as_stream_error = _AsStreamError(found.summary["name"])
        self._inlet = self._lsl.StreamInlet(found.info, max_buflen=buffer, recover=False)
        with self._as_stream_error:
            # Without these two, the first pull would fetch them, and ignore its timeout meanwhile.
            self.info = self._inlet.info(_TIMEOUT_S)
            self._correction: float = self._inlet.time_correction(_TIMEOUT_S)
        self._corrected_at = library.now()

    def metadata(self, field: str) -> list[str]:
        """Each channel's `label`, `type`, `unit` or `scaling_factor`, and "" where the stream gives none."""
        values: list[str] = []
        channel = self.info.desc().child("channels").child("channel")
        while not channel.empty() and len(values) < self.channels:
            values.append(channel.child_value(field).strip())
            channel = channel.next_sibling("channel")
        return values + [""] * (self.channels - len(values))

    def open(self) -> None:
        """Subscribe. Only now does the outlet see a consumer."""
        with self._as_stream_error:
            self._inlet.open_stream(_TIMEOUT_S)

    def correction(self, now: float) -> float:
        """What to add to the sender's stamps to put them on this machine's clock. It follows drift."""
        if now - self._corrected_at > _CORRECTION_EVERY_S:
            self._corrected_at = now
            # liblsl drops its estimate while it measures anew after a reset. The last one serves until then.
            with self._as_stream_error, contextlib.suppress(self._lsl.util.TimeoutError):
                self._correction = self._inlet.time_correction(0.0)
        return self._correction


class SignalInlet(_Inlet):
    """A stream of numbers at a regular rate. liblsl writes them to a buffer from `allocate`, as they are."""

    def __init__(self, found: Found, allocate: Callable[..., NDArray[Any]] = np.empty) -> None:
        self.rate_hz: float = found.summary["rate"]
        channels = found.summary["channels"]
        if not 1 <= channels <= MOST_CHANNELS or self.rate_hz > MOST_RATE_HZ:
            raise StreamError(
                f"Stream {found} has {channels} channels at {self.rate_hz:g} Hz. "
                f"The limits are {MOST_CHANNELS} channels and {MOST_RATE_HZ:g} Hz."
            )
        buffer_s = min(max(int(_BUFFER_VALUES / channels / self.rate_hz), 2), 60)
        # liblsl counts seconds at the rate that the stream declares, and without one, hundreds of samples.
        declared_hz = found.info.nominal_srate() or 100
        super().__init__(found, buffer=math.ceil(buffer_s * self.rate_hz / max(declared_hz, 1)))
        speed = self.info.desc().child_value(SPEED_FIELD)
        self.playback_speed = (
            float(speed) if re.fullmatch(r"[1-9]\d{0,3}(\.\d+)?|0\.0?[1-9]\d*", speed) else 1.0
        )
        """How many times as fast as it was recorded a player says that it sends."""
        rows = max(min(math.ceil(10 * self.rate_hz), _PULL_VALUES // self.channels), 2)
        # liblsl doesn't check the buffer's type, so it must be the stream's own.
        self._buffer = allocate((rows, self.channels), found.summary["format"])
        self._stamps, self._error = np.empty(rows), ctypes.c_int()
        # pylsl's own `pull_chunk` would make these anew in each hop, at a quarter of its Python time.
        self._first, self._others = self._arguments(0, 1), self._arguments(1, rows)
        self._all = self._arguments(0, rows)
        self._wait, self._error_at = self._inlet.do_pull_chunk, ctypes.byref(self._error)
        self._drain = library.keeping_gil(self._wait)

    def _arguments(self, start: int, stop: int) -> tuple[Any, ...]:
        parts = self._buffer[start:stop], self._stamps[start:stop]
        return (
            self._inlet.obj,
            *(ctypes.c_void_p(part.ctypes.data) for part in parts),
            *(ctypes.c_size_t(part.size) for part in parts),
        )

    def pull(self, timeout_s: float) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """What has arrived, as (samples, channels) and raw stamps. Both hold only until the next pull."""
        # liblsl waits until its buffer is full, so wait for one sample, and then take whatever came with it.
        values = self._wait(*self._first, ctypes.c_double(timeout_s), self._error_at)
        if values and not self._error.value:
            values += self._drain(*self._others, _NO_WAIT, self._error_at)
        return self._pulled(values)

    def poll(self) -> tuple[NDArray[Any], NDArray[np.float64]] | None:
        """The same without a wait, or None if nothing has arrived."""
        values = self._drain(*self._all, _NO_WAIT, self._error_at)
        return self._pulled(values) if values or self._error.value else None

    def _pulled(self, values: int) -> tuple[NDArray[Any], NDArray[np.float64]]:
        if self._error.value:
            with self._as_stream_error:
                self._lsl.util.handle_error(self._error.value)
        count = values // self.channels
        return self._buffer[:count], self._stamps[:count]


class MarkerInlet(_Inlet):
    """A stream of events, whether text or numbers, or of a trigger at a regular rate."""

    def __init__(self, found: Found, channel: str | None = None) -> None:
        super().__init__(found, buffer=10)
        labels = self.metadata("label") or [""]
        column = value_column(labels) if channel is None else named_column(labels, channel)
        if column is None:
            has = listed(label or number for number, label in enumerate(labels))
            raise StreamError(f'Stream {found} has no channel "{channel}". It has {has}.')
        self._column = column
        is_trigger = found.summary["rate"] > 0 and found.summary["format"] != "string"
        self._onsets = Onsets(labels[self._column]) if is_trigger else None

    def pull(self, timeout_s: float) -> list[tuple[float, str]]:
        """Markers with their stamps on this machine's clock."""
        with self._as_stream_error:
            # As an array, strings come as bytes. pylsl would lose a whole chunk to one that isn't UTF-8.
            values, stamps = self._inlet.pull_chunk(timeout_s, 256, None, 1, True)
        correction = self.correction(library.now())
        markers = [(stamp, row[self._column]) for stamp, row in zip(stamps, values, strict=True)]
        if self._onsets is not None and markers:
            places, codes = self._onsets(values[:, self._column])
            markers = [(stamps[place], code) for place, code in zip(places, codes, strict=True)]
        return [(float(stamp) + correction, marker_text(value)) for stamp, value in markers]


def marker_text(value: Any) -> str:
    """A marker or a trigger code as text. The code 2 is "2" in every numeric format."""
    return value.decode(errors="replace") if isinstance(value, bytes) else f"{value:.15g}"
