"""A stream's latest samples. A chunk costs one copy, after its decisions are out."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common import atomic
from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.engine.protocol import RecentSignal

_MOST_VALUES = 1 << 25
_SPARE_SHARE = 0.25
_BEFORE_COMMAND_S, _AFTER_COMMAND_S = 2.0, 1.0


class History:
    """A ring in the stream's own format. With its spare room, a thread can save it as it is written to."""

    def __init__(self, seconds: float, rate_hz: float, channels: int) -> None:
        self._kept = max(min(round(seconds * rate_hz), _MOST_VALUES // channels), 1)
        self.seconds = self._kept / rate_hz
        self._ring: NDArray[Any] = np.empty((0, channels))
        self._start = self._stop = 0

    def add(self, samples: NDArray[Any]) -> None:
        """Take a chunk."""
        if len(self._ring) == 0:
            capacity = self._kept + round(_SPARE_SHARE * self._kept)
            self._ring = np.empty((capacity, samples.shape[1]), samples.dtype)
        self._stop += len(samples)
        samples = samples[-len(self._ring) :]
        first, second = self._parts(self._stop - len(samples), self._stop)
        first[:], second[:] = samples[: len(first)], samples[len(first) :]

    def whole(self, columns: NDArray[np.int64]) -> NDArray[Any] | None:
        """A copy of these columns, or None until there are `seconds` of them."""
        if self._stop - self._start < self._kept:
            return None
        return np.concatenate([part[:, columns] for part in self._parts(self._stop - self._kept, self._stop)])

    def clear(self) -> None:
        """The next chunk doesn't follow on from the last."""
        self._start = self._stop

    @property
    def dtype(self) -> str:
        """Of the samples."""
        return self._ring.dtype.str

    def save(self, path: Path, about: RecentSignal) -> Future[RecentSignal]:
        """Write the samples so far to a new file, as plain rows. The result is `about`."""
        start, stop = max(self._start, self._stop - self._kept), self._stop
        if start == stop:
            raise StreamError("There is no recent signal.")
        saved: Future[RecentSignal] = Future()

        def write() -> None:
            try:
                with atomic.create(path) as file:
                    for part in self._parts(start, stop):
                        file.write(part.data)  # Without the GIL.
            except OSError as error:
                problem = f"Can't write the recent signal to {path}: {error.strerror}."
                saved.set_exception(StreamError(problem))
                return
            if self._stop - start > len(self._ring):
                saved.set_exception(StreamError("The disk was too slow to take the recent signal."))
            else:
                saved.set_result(about)

        threading.Thread(target=write, name="history", daemon=True).start()
        return saved

    def _parts(self, start: int, stop: int) -> tuple[NDArray[Any], NDArray[Any]]:
        first = self._ring[start % len(self._ring) :][: stop - start]
        return first, self._ring[: stop - start - len(first)]


class LastCommand:
    """The signal around the start of the latest command, in case the wearer says that it wasn't one."""

    def __init__(self, rate_hz: float, channels: int) -> None:
        self._sizes = (_BEFORE_COMMAND_S + _AFTER_COMMAND_S, rate_hz, channels)
        self._recent, self._after = History(*self._sizes), round(_AFTER_COMMAND_S * rate_hz)
        self._due: int | None = None
        self._commanded: object = None
        self.signal: History | None = None
        """For a second after the start, it still grows."""

    def add(self, samples: NDArray[Any], decisions: Sequence[Decision], safe_label: str) -> None:
        """Take a chunk, and what was decided on it."""
        self._recent.add(samples)
        for decision in decisions:
            moves = decision.label if decision.label != safe_label else any(decision.controls.values())
            if moves and moves != self._commanded and self._due is None:
                self.signal, self._due = self._recent, self._after
            self._commanded = moves
        if self._due is not None:
            self._due -= len(samples)
            if self._due <= 0:
                self.cut()

    def cut(self) -> None:
        """The next chunk doesn't belong with those so far."""
        self._recent, self._due = History(*self._sizes), None
