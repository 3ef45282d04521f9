"""A pipeline's ingest thread: find the stream, read it until it fails, and start again."""

import contextlib
import functools
import logging
import threading
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.channels.matching import Route, SignalInfo, match
from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.engine import protocol, source
from nervelane.pipelines.engine.connection import Connection, Emit
from nervelane.pipelines.engine.listener import Listener
from nervelane.pipelines.engine.outlets import Outlets
from nervelane.pipelines.engine.rounds import Rounds
from nervelane.pipelines.engine.settings import LiveSettings, View
from nervelane.pipelines.journal.recorder import Recorder
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.discovery import Discovery, Found, Selector, pick
from nervelane.pipelines.lsl.inlet import SignalInlet
from nervelane.pipelines.lsl.markers import MarkerFeed

log = logging.getLogger(__name__)

_POLL_S = 0.01
_SEARCH_AFTER_S = 1.0
_REOPEN_AFTER_S = 10.0

COUNTS = ("hops", "skipped_samples", "invalid_values", "gaps", "markers", "reconnects")


class Runner:
    """The thread that pulls a chunk also launches its hop, since each hand-off would cost a wake-up.

    The other methods are for the engine's control thread. They take effect between two chunks.
    """

    def __init__(
        self,
        settings: LiveSettings,
        model: tuple[str, Decoder] | None,
        backend: Backend,
        discovery: Discovery,
        emit: Emit,
        on_failure: Callable[[], None],
    ) -> None:
        self._settings, self._backend, self._discovery = settings, backend, discovery
        self._emit, self._on_failure = emit, on_failure
        self._model_name = model[0] if model else None
        self._pipeline = model and Pipeline.around(model[1], settings.policy, settings.safe_label)
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._connection: Connection | None = None
        self._marker_feed: MarkerFeed | None = None
        self._route: Route | None = None
        self.recorder: Recorder | None = None
        self.listener: Listener | None = None
        self.rounds: Rounds | None = None
        self._first_info: SignalInfo | None = None
        self._swapped: Future[None] | None = None
        self._counts: Counter[str] = Counter(dict.fromkeys(COUNTS, 0))
        self._problem = "Looking for the stream."
        self._shown: Collection[View] = ()
        self._outlets, self._stops = Outlets(), 0
        self._set_gate()

    @property
    def busy_since(self) -> float | None:
        """When the chunk that is being decoded arrived."""
        return connection.busy_since if (connection := self._connection) else None

    def start(self) -> None:
        """Start the thread."""
        markers = self._settings.markers
        if markers is not None and markers.source is not None:
            self._marker_feed = MarkerFeed(markers.source, self._discovery, self._stopped)
        threading.Thread(target=self._run, name="ingest", daemon=True).start()

    def stop(self) -> Future[str | None] | None:
        """Make the thread end soon. Returns what `stop_recording` does."""
        self._stopped.set()
        self._outlets.close()
        return self.stop_recording()

    def record(self, path: Path, markers: Selector | None, *, is_cued: bool = False) -> Future[None]:
        """Start a recording. The future is done when its file is open.

        The markers default to the pipeline's own, or else to those that go with its signal. One that
        `is_cued` takes none, since a calibration gives its labels.
        """
        self.stop_recording()
        own = self._settings.markers and self._settings.markers.source
        named = markers or own
        feed = functools.partial(
            MarkerFeed, named or self._settings.source, self._discovery, of_signal=not named
        )
        recorder = Recorder(
            path,
            self._backend.name,
            lambda stopped: None if is_cued else feed(stopped),
            lambda problem: self._emit(protocol.RecordingFailed(problem)),
        )
        with self._lock:
            self.recorder = recorder
            if self._connection is not None:
                self._connection.record_to(recorder)
            if self._pipeline is not None:
                recorder.follow(self._pipeline)
        return recorder.opened

    def stop_recording(self) -> Future[str | None] | None:
        """See `Recorder.close`."""
        with self._lock:
            recorder, self.recorder = self.recorder, None
            if self._pipeline is not None:
                self._pipeline.journal = None
            if self._connection is not None:
                self._connection.recorder = None
        return recorder.close() if recorder else None

    def update(self, update: protocol.Update) -> None:
        """See the command."""
        settings, self._shown = update.settings, update.shown
        with self._lock:
            if self._pipeline is not None:
                self._pipeline.configure(settings.policy, settings.safe_label, update.armed)
                self._outlets.follow(self._pipeline, update.outlets)
            if self.listener is not None:
                self.listener.configure(settings.policy)
            before, after = (each.refit and each.refit.window_s for each in (self._settings, settings))
            if self._connection is not None and before != after:
                self._connection.keep_history(settings.refit)
            if self._connection is not None and bool(settings.learning) != bool(self._settings.learning):
                self._connection.keep_use(bool(settings.learning))
            self._settings, self._stops = settings, update.stops
            if self._connection is not None:
                self._connection.stops = update.stops

    def set_switch(self, switch: protocol.SwitchState) -> None:
        """A mode that the policy no longer has is left out."""
        modes = self._settings.policy.switch.modes if self._settings.policy.switch else ()
        with self._lock:
            if self._pipeline is not None:
                mode = switch.mode if any(each.name == switch.mode for each in modes) else None
                self._pipeline.set_switch(switch.asleep, mode)

    def save_recent(self, path: Path, of: protocol.Kept) -> Future[protocol.RecentSignal]:
        """Write the recent signal to a file."""
        with self._lock:
            history = self._connection.kept(of) if self._connection else None
            if history is None or self._pipeline is None:
                raise StreamError(f"There is no recent {'command' if of == 'command' else 'signal'}.")
            decoder = self._pipeline.decoder
            about = (decoder.model.id, decoder.routing.plain(), self._counts["reconnects"])
            return history.save(path, protocol.RecentSignal(*about, history.dtype, history.seconds))

    def clean(self, removal: protocol.Removal, connection: int | None = None) -> None:
        """Call `Pipeline.clean`, unless the components are of a `connection` that is no longer open."""
        assert self._pipeline is not None
        cleaning = _as_arrays(removal)
        with self._lock:
            self._check_open(connection)
            self._pipeline.clean(*cleaning)

    def track(self, track: protocol.Track) -> None:
        """See the command."""
        assert self._pipeline is not None
        with self._lock:
            self._check_open(track.connection)
            self._pipeline.track(track.model_id, track.filters)

    def swap(self, name: str, decoder: Decoder, removal: protocol.Removal | None) -> Future[None]:
        """Hand over to another model. Raises `MismatchError` if it doesn't fit the open stream.

        The future is done when the new model answers.
        """
        assert self._pipeline is not None
        cleaning = _as_arrays(removal) if removal else None
        with self._lock:
            if self._connection is not None:
                self._route = match(decoder.model.input, self._connection.info, f'Model "{name}"')
                decoder.route(self._route)
            self._model_name = name
            self._pipeline.swap(decoder)
            if cleaning is not None:
                self._pipeline.clean(*cleaning)
            swapped = self._swapped = Future()
            self._finish_swap(at_once=self._connection is None)
        return swapped

    def status(self) -> protocol.RunnerStatus:
        """As it is between two chunks."""
        with self._lock:
            status = self._connection.status() if self._connection else protocol.RunnerStatus()
            status.problem, status.counts = self._problem or None, dict(self._counts)
            if self._connection is not None:
                status.counts["gaps"] += self._connection.timing.gaps
                status.warnings[:0] = self._route.warnings if self._route else ()
        if self._marker_feed is not None and self._marker_feed.problem:
            status.warnings.append(self._marker_feed.problem)
        feeds = (self._marker_feed, self.recorder and self.recorder.markers)
        status.lacks_markers = any(feed and feed.problem for feed in feeds)
        status.warnings += self._outlets.problems
        if (recorder := self.recorder) is not None and (warning := recorder.warning) is not None:
            status.warnings.append(warning)
        return status

    def _check_open(self, connection: int | None) -> None:
        if connection not in (None, None if self._connection is None else self._counts["reconnects"]):
            raise StreamError("The stream was lost during the fit.")

    def _run(self) -> None:
        found = None
        if (early := self._discovery.early()) is not None:
            with contextlib.suppress(StreamError):  # The stream may have come since.
                found = self._find(early)
        while not self._stopped.is_set():
            try:
                found = self._read(found) if found else self._find(library.now())
            except NervelaneError as error:
                found = None
                self._set_problem(str(error))
            except Exception as error:
                found = None
                log.exception("A pipeline failed, and starts again")
                self._set_problem(f"The pipeline failed, and starts again: {error}")
                self._on_failure()

    def _find(self, asked_at: float) -> Found | None:
        while (streams := self._discovery.since(asked_at)) is None:
            if self._stopped.wait(_POLL_S):
                return None
        return pick(streams, self._settings.source, signal=True)

    def _read(self, found: Found) -> Found | None:
        """Read the stream until the runner stops, or return a stream to open in its place."""
        inlet = SignalInlet(found, self._pipeline.decoder.feeder.buffer if self._pipeline else np.empty)
        try:
            connection = self._connect(inlet)
            inlet.open()
            self._emit(protocol.Opened())
            self._set_problem("")
            return self._pump(connection)
        finally:
            self._emit(protocol.Closed())
            with self._lock:
                if self._connection is not None:
                    self._counts["gaps"] += self._connection.timing.gaps
                self._connection = None
                self._finish_swap(at_once=True)

    def _connect(self, inlet: SignalInlet) -> Connection:
        info = source.describe(inlet, self._settings.source)
        with self._lock:
            if (pipeline := self._pipeline) is not None:
                pipeline.reset()
                self._route = match(pipeline.decoder.model.input, info, f'Model "{self._model_name}"')
                if self._route.by_position and self._first_info is not None:
                    source.check_unchanged(self._first_info, info)
                pipeline.route(self._route)
            if self.listener is not None:
                self.listener.connect(info)
            self._connection = Connection(
                inlet,
                info,
                self._settings,
                pipeline,
                self.listener,
                self._backend,
                self._marker_feed,
                self._outlets,
                self._counts,
                self._emit,
            )
            self._connection.stops = self._stops
            if self.recorder is not None:
                self._connection.record_to(self.recorder)
            self._counts["reconnects"] += self._first_info is not None
            self._first_info = self._first_info or info
            if self._marker_feed is not None:
                self._marker_feed.take()
            return self._connection

    def _pump(self, connection: Connection) -> Found | None:
        inlet, timing = connection.inlet, connection.timing
        heard_at = searched_at = library.now()
        while not self._stopped.is_set():
            if (now := connection.advance(self._lock, self._shown)) is not None:
                heard_at = searched_at = now
                if self._swapped is not None:
                    with self._lock:
                        self._finish_swap(at_once=False)
                if self._problem:
                    self._set_problem("")
                if self.rounds is not None and self.rounds.is_crowded:
                    self.rounds.host(self, lambda: connection.poll(self._lock, self._shown), self._is_steady)
                    heard_at = searched_at = timing.arrived or now
            elif (now := library.now()) - heard_at > (
                _SEARCH_AFTER_S if timing.arrived is None else timing.allowance_s
            ):
                self._set_problem(f'Stream "{inlet.found.summary["name"]}" is connected, but sends nothing.')
                is_frozen = now - heard_at > _SEARCH_AFTER_S
                with self._lock:
                    self._finish_swap(at_once=is_frozen)
                # A frozen outlet never reports an error. The inlet stays open while its successor is sought.
                if is_frozen and (streams := self._discovery.since(searched_at)) is not None:
                    searched_at = now
                    if successor := self._successor(streams, inlet.found, now - heard_at):
                        return successor
        return None

    def _is_steady(self) -> bool:
        """Whether there is nothing to do but hops, which the host need not wait for."""
        if self._swapped is not None or self._pipeline is None or self._stopped.is_set():
            return False
        return self._pipeline.decoder.feeder.is_done is not None

    def _successor(self, streams: list[Found], current: Found, silent_s: float) -> Found | None:
        try:
            found = pick(streams, self._settings.source, signal=True)
        except StreamError:
            return None
        # An outlet that answers and yet stays silent may be behind a connection that died without a word.
        return found if found.summary["uid"] != current.summary["uid"] or silent_s > _REOPEN_AFTER_S else None

    def _finish_swap(self, *, at_once: bool) -> None:
        if self._swapped is None or self._pipeline is None:
            return
        if at_once and self._pipeline.successor is not None:
            self._pipeline.skip(0)
        if self._pipeline.successor is None:
            self._set_gate()
            self._outlets.follow(self._pipeline)
            swapped, self._swapped = self._swapped, None
            swapped.set_result(None)

    def _set_gate(self) -> None:
        markers, pipeline = self._settings.markers, self._pipeline
        if markers is not None and pipeline is not None:
            model = pipeline.decoder.model
            usual = None if model.layout.is_locked else model.classes or None
            pipeline.set_gate(markers.cues or usual, round(markers.duration_ms * model.rate_hz / 1000))

    def _set_problem(self, problem: str) -> None:
        if problem != self._problem:
            self._problem = problem
            self._emit(protocol.ProblemChanged(problem or None))


def _as_arrays(removal: protocol.Removal) -> tuple[str, NDArray[Any], NDArray[Any], int]:
    """Made before any hop has to wait for that."""
    return removal.model_id, np.array(removal.maps), np.array(removal.rows), removal.fade
