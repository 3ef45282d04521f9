"""Records a live pipeline. The live path only appends to a queue, and a thread does the rest."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.common import atomic
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.journal import FORMAT_VERSION
from nervelane.pipelines.journal.file import JournalFile
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.markers import MarkerFeed, marker_time

_VERSION = version("nervelane")
_BATCH_S = 0.25
_MOST_WAITING_BYTES = 512 << 20


class Recorder:
    """A failure ends the recording and keeps what was written. It never reaches the live path."""

    def __init__(
        self,
        path: Path,
        backend_name: str,
        open_markers: Callable[[threading.Event], MarkerFeed | None],
        on_failure: Callable[[str], None],
    ) -> None:
        self._path, self._on_failure = path, on_failure
        self._waiting: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque()
        self._added_bytes = self._taken_bytes = 0
        self._offset_s = 0.0
        self._stopped = threading.Event()
        self._problem: str | None = None
        self.markers = open_markers(self._stopped)
        self.opened: Future[None] = Future()
        self._closed: Future[str | None] = Future()
        self._add_entry(event="begin", format_version=FORMAT_VERSION, version=_VERSION, backend=backend_name)
        threading.Thread(target=self._run, name="recorder", daemon=True).start()

    @property
    def warning(self) -> str | None:
        """Why the recording has stopped, or gets no markers."""
        if self._problem is None and self.markers is not None and self.markers.problem:
            return f"The recording has no labels. {self.markers.problem}"
        return self._problem

    def follow(self, pipeline: Pipeline) -> None:
        """Keep the pipeline's state, and from now on every call that changes it. No hop may be under way."""
        decoders = {"decoder": pipeline.decoder, "successor": pipeline.successor}
        for name, decoder in decoders.items():
            if decoder is not None:
                self._add(JournalFile.arrays, library.now(), name, decoder.feeder.snapshot())
        self._add_entry(event="start", **self._plain(decoders), state=pipeline.snapshot())
        pipeline.journal = lambda sample, method, arguments: self._add_entry(
            event="call", sample=sample, method=method, arguments=self._plain(arguments)
        )

    def add_stream(
        self, summary: Mapping[str, Any], channels: Sequence[tuple[str, str, str]], first: int
    ) -> None:
        """The chunks that follow are of this stream, from its sample `first` on."""
        self._add(JournalFile.stream, library.now(), summary, channels, first)

    def add_chunk(
        self,
        samples: NDArray[Any],
        times: NDArray[np.float64],
        offset_s: float,
        hops: Sequence[tuple[Decision, float]],
    ) -> None:
        """A raw chunk, whose stamps took `offset_s` to become `times`, and its decisions."""
        self._offset_s = offset_s
        self._added_bytes += samples.nbytes
        if self._added_bytes - self._taken_bytes > _MOST_WAITING_BYTES:
            self._fail("the disk is too slow")
        self._add(JournalFile.chunk, samples.copy(), times, hops)

    def add_sent(self, message: dict[str, Any]) -> None:
        """A message in which the service said something else than the engine."""
        self._add_entry(event="sent", message=message)

    def add_trial(self, time_s: float, trial: dict[str, Any]) -> None:
        """See `JournalFile.trial`."""
        self._add(JournalFile.trial, time_s, trial)

    def close(self) -> "Future[str | None]":
        """The future is done when the file is as complete as it will get. It gives what went wrong."""
        self._stopped.set()
        return self._closed

    def _plain(self, values: dict[str, Any]) -> dict[str, Any]:
        """Arguments as the journal has them. A decoder becomes its route and the id of its stored model."""
        plain = dict(values)
        for name, value in values.items():
            if isinstance(value, Decoder):
                self._add(JournalFile.model, library.now(), value.model)
                plain[name] = {"model_id": value.model.id, **self._plain({"route": value.routing})}
            elif isinstance(value, np.ndarray):
                plain[name] = value.tolist()
            elif isinstance(value, Route):
                plain[name] = value.plain()
        return plain

    def _add_entry(self, **entry: Any) -> None:
        self._add(JournalFile.entry, library.now(), entry)

    def _add(self, method: Callable[..., None], *arguments: Any) -> None:
        if not self._stopped.is_set():
            self._waiting.append((method, arguments))

    def _fail(self, why: object) -> None:
        if self._problem is None:
            self._problem = f"The recording {self._path.name} has stopped: {why}. What was written is kept."
            self._stopped.set()
            self._on_failure(self._problem)

    def _run(self) -> None:
        file = None
        try:
            with atomic.create(self._path) as file, ThreadPoolExecutor(1) as syncer:
                self._write(file, syncer)
        except Exception as error:
            why = getattr(error, "strerror", None) or error
            if self.opened.done():
                self._fail(why)
            else:
                self._stopped.set()
                if file is not None:
                    with contextlib.suppress(OSError):
                        self._path.unlink()
                self.opened.set_exception(RecordingError(f"Can't record to {self._path.name}: {why}."))
        self._waiting.clear()
        self._closed.set_result(self._problem)

    def _write(self, file: BinaryIO, syncer: ThreadPoolExecutor) -> None:
        journal = JournalFile(file, library.now())
        file.flush()
        self.opened.set_result(None)
        is_last, syncing = False, syncer.submit(os.fsync, file.fileno())
        while not is_last:
            is_last, added_bytes = self._stopped.wait(_BATCH_S), self._added_bytes
            for _ in range(len(self._waiting)):
                method, arguments = self._waiting.popleft()
                method(journal, *arguments)
            for stamp, text in self.markers.take() if self.markers else ():
                journal.marker(marker_time(stamp, self._offset_s, library.now()), text)
            journal.finish() if is_last else journal.write_batch()
            file.flush()
            self._taken_bytes = added_bytes
            # A slow sync must not hold up the next write, which is all that a killed process needs.
            if is_last or syncing.done():
                syncing.result()
                syncing = syncer.submit(os.fsync, file.fileno())
        syncing.result()
