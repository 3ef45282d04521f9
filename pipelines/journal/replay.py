"""Computes a live recording's decisions again, and compares them with those that were made."""

import base64
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend, get_backend
from nervelane.kernels.errors import BackendError, NervelaneError
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.progress import Progress
from nervelane.pipelines.decoding.decision import DEFAULT_SAFE_LABEL, Decision
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.journal import BLOBS, DECISIONS, FORMAT_VERSION, JOURNAL
from nervelane.pipelines.journal.migration import migrated
from nervelane.pipelines.models.file import from_bytes
from nervelane.pipelines.recordings.formats.xdf_chunks import Stream, open_streams

_CALLS = (
    *("configure", "route", "swap", "clean", "track", "set_gate", "set_pace", "set_switch"),
    *("mark", "press", "expire", "clear_vote", "interrupt", "skip", "reset"),
)
"""What changes a pipeline's settings, and what happens to it."""
_DAMAGE = (LookupError, ValueError, TypeError, AttributeError, OverflowError, safetensors.SafetensorError)
_COMPARED = (
    "sample",
    "prediction",
    "label",
    "state",
    "model_id",
    "controls",
    "reason",
    "mode",
    "event",
    "firings",
)
_CONTROL_TOLERANCE = 1e-3
_MOST_LISTED = 100

OnHop = Callable[[Decision, float], None]
"""Gets a decision and its time."""


@dataclass
class Replay:
    """What a replay found."""

    recorded_backend: str
    recorded_version: str
    backend: str
    hops: int = 0
    different: int = 0
    overruled: int = 0
    """Hops that the service made safe on their way out, for being late or disarmed."""
    differences: list[dict[str, Any]] = field(default_factory=list)
    """The first hops that differ, each with its `timestamp`, and what was `recorded` and `replayed`."""


def replay(
    path: Path, backend: str = "auto", on_hop: OnHop | None = None, progress: Progress | None = None
) -> Replay:
    """`auto` takes the recording's own back end where it can. `on_hop` gets each hop as it would be sent."""
    try:
        return _replay(path, backend, on_hop, progress)
    except (NervelaneError, BrokenPipeError):
        raise
    except OSError as error:
        raise RecordingError(f"Can't read {path}: {error.strerror}.") from None
    except _DAMAGE as error:
        raise RecordingError(f"{path.name} is damaged, and can't be replayed: {error!r}") from error


def _replay(path: Path, backend_name: str, on_hop: OnHop | None, progress: Progress | None) -> Replay:
    streams = open_streams(path)
    own = {stream.type: stream for stream in streams if stream.type in (JOURNAL, BLOBS, DECISIONS)}
    entries = [json.loads(text) for _, text in _texts(own[JOURNAL])] if len(own) == 3 else []
    if not any(entry["event"] == "start" for entry in entries):
        raise RecordingError(
            f"{path.name} holds no decisions to replay. Only a recording of a pipeline with a model does. "
            "To run a model on it, use `nervelane predict`."
        )
    begin = entries[0]
    if begin["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise RecordingError(f"{path.name} has format version {begin['format_version']}. Upgrade Nervelane.")
    backend = _choose_backend(backend_name, begin["backend"])
    found = Replay(begin["backend"], begin["version"], backend.name)

    overruled, stream = {}, None
    for entry in entries:
        stream = entry["stream"] if entry["event"] == "stream" else stream
        if entry["event"] == "sent" and entry["message"]["fresh"]:
            overruled[stream, entry["message"]["sample"]] = entry["message"]

    # A file that was cut off may have more signal than decisions, and never less.
    replayed = _Player(streams, own[BLOBS], backend).decisions(migrated(entries))
    for time_s, text in _texts(own[DECISIONS]):
        recorded, decision = json.loads(text), next(replayed, None)
        found.hops += 1
        if progress is not None:
            progress(found.hops / own[DECISIONS].samples, "")
        then = {key: recorded[key] for key in _COMPARED if key in recorded}
        now = {key: getattr(decision, key, None) for key in then}
        if not _agree(then, now):
            found.different += 1
            if found.different <= _MOST_LISTED:
                found.differences.append({"timestamp": time_s, "recorded": then, "replayed": now})
        if decision is not None:
            if sent := overruled.get((recorded["stream"], decision.sample)):
                found.overruled += 1
                decision.state, decision.reason = sent["state"], sent.get("reason")
                decision.label, decision.controls = sent["label"], sent["controls"]
            if on_hop is not None:
                on_hop(decision, time_s)
    return found


def _agree(then: dict[str, Any], now: dict[str, Any]) -> bool:
    """Controls may differ by the rounding of another back end."""
    old, new = ({**side, "controls": None} for side in (then, now))
    if old != new or then["controls"].keys() != now["controls"].keys():
        return False
    values = [np.array(list(side["controls"].values()), float) for side in (then, now)]
    return bool(np.allclose(values[0], values[1], _CONTROL_TOLERANCE, _CONTROL_TOLERANCE, equal_nan=True))


def _choose_backend(asked: str, recorded: str) -> Backend:
    try:
        return get_backend(recorded if asked == "auto" else asked)
    except BackendError:
        return get_backend(asked)


def _texts(stream: Stream) -> Iterator[tuple[float, str]]:
    for stamps, values in stream.chunks():
        yield from zip(stamps.tolist(), values[:, 0], strict=True)


class _Player:
    """Makes the journal's calls, with the recorded samples between them."""

    def __init__(self, streams: list[Stream], blobs: Stream, backend: Backend) -> None:
        self._streams, self._backend = {stream.number: stream for stream in streams}, backend
        self._blobs: dict[str, bytearray] = defaultdict(bytearray)
        for _, text in _texts(blobs):
            name, _, piece = text.partition(" ")
            self._blobs[name] += base64.b64decode(piece)
        self._chunks: Iterator[tuple[Any, NDArray[Any]]] = iter(())
        self._left: NDArray[Any] = np.empty((0, 0))

    def decisions(self, entries: list[dict[str, Any]]) -> Iterator[Decision]:
        pipeline = None
        for entry in entries:
            if entry["event"] == "stream":
                self._chunks, self._left = self._streams[entry["stream"]].chunks(), self._left[:0]
            elif entry["event"] == "start":
                pipeline = self._start(entry)
            elif entry["event"] == "call" and entry["method"] in _CALLS and pipeline is not None:
                for chunk in self._take(entry["sample"] - pipeline.received):
                    yield from _push(pipeline, chunk)
                arguments = {name: self._revive(name, value) for name, value in entry["arguments"].items()}
                if entry["method"] == "route":
                    _check(arguments["route"], pipeline.decoder)
                getattr(pipeline, entry["method"])(**arguments)
                if entry["method"] == "skip":
                    for _ in self._take(arguments["samples"]):
                        pass
        if pipeline is not None:
            for chunk in self._take(1 << 62):
                yield from _push(pipeline, chunk)

    def _take(self, count: int) -> Iterator[NDArray[Any]]:
        while count > 0:
            if len(self._left) == 0:
                if (following := next(self._chunks, None)) is None:
                    return
                self._left = following[1]
            chunk, self._left = self._left[:count], self._left[count:]
            count -= len(chunk)
            yield chunk

    def _start(self, entry: dict[str, Any]) -> Pipeline:
        decoders = {name: self._revive(name, entry[name]) for name in ("decoder", "successor") if entry[name]}
        pipeline = Pipeline.around(decoders["decoder"], Policy(), DEFAULT_SAFE_LABEL)
        pipeline.successor = decoders.get("successor")
        pipeline.restore({name: self._revive(name, value) for name, value in entry["state"].items()})
        for name, decoder in decoders.items():
            decoder.feeder.restore(safetensors.numpy.load(bytes(self._blobs[name])))
        return pipeline

    def _revive(self, name: str, value: Any) -> Any:
        if name == "policy":
            return Policy.model_validate(value)
        if name == "route":
            return Route.revived(value)
        if name in ("decoder", "successor"):
            decoder = Decoder(from_bytes(bytes(self._blobs[value["model_id"]])), self._backend, live=True)
            decoder.route(_check(self._revive("route", value["route"]), decoder))
            return decoder
        return value


def _push(pipeline: Pipeline, chunk: NDArray[Any]) -> list[Decision]:
    # `push` checks the chunk against the current decoder alone.
    if pipeline.successor is not None and pipeline.successor.source_channels != chunk.shape[1]:
        raise ValueError("a route doesn't fit its stream")
    return pipeline.push(chunk)


def _check(route: Route, decoder: Decoder) -> Route:
    """The kernels trust a route, and a file can't be trusted."""
    inside = np.all((route.columns >= 0) & (route.columns < route.source_channels))
    if not inside or route.columns.shape != (len(decoder.model.channels),):
        raise ValueError("a route doesn't fit its model")
    return route
