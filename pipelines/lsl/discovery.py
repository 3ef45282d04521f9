"""Finds streams, and picks the one that a pipeline names."""

import re
import threading
from dataclasses import dataclass
from typing import Any, Self

from pydantic import model_validator
from typing_extensions import TypedDict

from nervelane.pipelines.channels.triggers import is_marker_stream
from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.common.settings import Settings, Text, listed
from nervelane.pipelines.lsl import library

ROUND_S = 1.0
"""The newest outlet on a machine answers at once, and the others after half a second."""
CLEANED_TYPE, FEATURES_TYPE = "Cleaned", "Features"
"""Of a pipeline's own outlets. Not the source's type, by which that pipeline may look for its amplifier."""
_HEAD_START_S = 5.0
_MARKERS_SUFFIX = r"([\W_]*(marker|trigger|event|annotation)s?(stream)?)?"


class Selector(Settings):
    """A stream matches if it has every property that is given."""

    name: Text | None = None
    type: Text | None = None
    source_id: Text | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.properties:
            raise ValueError("give the stream's name, type or source_id")
        return self

    @property
    def properties(self) -> dict[str, str]:
        """Those that are given."""
        return {key: value for key in Selector.model_fields if (value := getattr(self, key)) is not None}

    @property
    def given_rate_hz(self) -> float | None:
        """The rate that a signal is taken to have, whatever it declares."""
        return None


class MarkerSource(Selector):
    """A stream of markers."""

    channel: Text | None = None
    """Which of its channels has them, by name or by number from 0."""


class StreamSummary(TypedDict):
    """What a stream says of itself."""

    name: str
    type: str
    source_id: str
    channels: int
    rate: float
    """In Hz, or 0 if it has none."""
    format: str
    host: str
    uid: str


@dataclass(frozen=True)
class Found:
    """A visible stream."""

    summary: StreamSummary
    info: Any

    @property
    def is_signal(self) -> bool:
        """Whether it has numbers at a regular rate that are no triggers. Any other can carry markers."""
        about = self.summary
        is_regular = about["rate"] > 0 and about["format"] != "string"
        return is_regular and not is_marker_stream(about["name"], about["type"])

    def __str__(self) -> str:
        return '"{name}" (type "{type}", source_id "{source_id}", on {host})'.format(**self.summary)


def find_streams(wait_s: float = ROUND_S) -> list[Found]:
    """Every visible stream. liblsl's own filter would hide duplicates, and trip on quotes."""
    formats = {1: "float32", 2: "float64", 3: "string", 4: "int32", 5: "int16", 6: "int8", 7: "int64"}
    found = []
    for info in library.pylsl().resolve_streams(wait_s):
        rate_hz = info.nominal_srate()
        summary: StreamSummary = {
            "name": info.name(),
            "type": info.type(),
            "source_id": info.source_id(),
            "channels": info.channel_count(),
            "rate": rate_hz if 0 < rate_hz < float("inf") else 0.0,
            "format": formats.get(info.channel_format(), "unknown"),
            "host": info.hostname(),
            "uid": info.uid(),
        }
        found.append(Found(summary, info))
    return sorted(found, key=str)


def pick(streams: list[Found], selector: Selector, *, signal: bool) -> Found:
    """The one signal or marker stream that matches. Raises `StreamError` for none or several."""
    wanted = selector.properties
    what = " and ".join(f'{key} "{value}"' for key, value in wanted.items())
    named = [
        stream for stream in _with_given_rate(streams, selector) if wanted.items() <= stream.summary.items()
    ]
    matches = [stream for stream in named if stream.is_signal == signal]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise StreamError(
            f"{len(matches)} streams have {what}: {listed(matches)}. Add a type or a source_id to choose one."
        )
    if named:
        kind = "numbers at a regular rate" if signal else "markers"
        could_be_given = signal and not named[0].summary["rate"] and named[0].summary["format"] != "string"
        remedy = " If it is a signal, give its rate as source.rate_hz." if could_be_given else ""
        raise StreamError(f"Stream {named[0]} doesn't carry {kind}.{remedy}")
    visible = f"Visible are {listed(streams, 6)}." if streams else "No stream is visible."
    raise StreamError(f"No stream has {what}. {visible} {library.reach()}")


def pick_markers_of(streams: list[Found], source: Selector) -> Found:
    """The stream of type Markers that goes with a signal, and can't be another amplifier's."""
    streams = _with_given_rate(streams, source)
    signal, usual = pick(streams, source, signal=True), Selector(type="Markers")
    amplifiers = (
        s for s in streams if s.is_signal and s.summary["type"] not in (CLEANED_TYPE, FEATURES_TYPE)
    )
    others = [s for s in amplifiers if s is not signal and not _share_a_source(s, signal)]
    markers = [s for s in streams if not s.is_signal and s.summary["type"] == usual.type]
    own = [
        each
        for each in markers
        if _kinship(each, signal) > max((_kinship(each, other) for other in others), default=0)
    ]
    if markers and others and not own:
        raise StreamError(
            f"{listed(markers)} may belong to another amplifier: {listed(others, 6)}. "
            "To record a marker stream all the same, name it."
        )
    return pick(own or streams, usual, signal=False)


def _with_given_rate(streams: list[Found], selector: Selector) -> list[Found]:
    named = [stream for stream in streams if selector.properties.items() <= stream.summary.items()]
    # Of two that share a name, the one without a rate is the other's markers.
    signals, rate_hz = [stream for stream in named if stream.is_signal] or named, selector.given_rate_hz
    return [
        Found({**stream.summary, "rate": rate_hz}, stream.info)
        if rate_hz and stream in signals and stream.summary["rate"] != rate_hz
        else stream
        for stream in streams
    ]


def _share_a_source(first: Found, second: Found) -> bool:
    return bool(first.summary["source_id"]) and first.summary["source_id"] == second.summary["source_id"]


def _kinship(markers: Found, signal: Found) -> int:
    """2 for the signal's source id, 1 for its name, as in `amp-markers`, and else 0."""
    for kinship, stem, own in (
        (2, signal.summary["source_id"], markers.summary["source_id"]),
        (1, signal.summary["name"], markers.summary["name"]),
    ):
        if stem and re.fullmatch(re.escape(stem) + _MARKERS_SUFFIX, own, re.IGNORECASE):
            return kinship
    return 0


class Discovery:
    """Searches on its own thread while anyone asks, so that no ingest thread waits for a search."""

    def __init__(self) -> None:
        self._wanted = threading.Event()
        self._latest: tuple[float, list[Found]] = (float("-inf"), [])
        self._searching_since = self._early_since = float("-inf")
        threading.Thread(target=self._search, name="discovery", daemon=True).start()

    def search_early(self) -> None:
        """Search before anyone asks, for the pipelines that are about to start."""
        self._early_since = library.now()
        self._wanted.set()

    def early(self) -> float | None:
        """The time that gets the early search from `since`, while that search is recent."""
        return self._early_since if library.now() - self._early_since < _HEAD_START_S else None

    def since(self, time: float) -> list[Found] | None:
        """The streams that a search begun after `time` found, or None until such a search has ended."""
        begun, streams = self._latest
        if begun >= time:
            return streams
        if self._searching_since < time:
            self._wanted.set()
        return None

    def _search(self) -> None:
        while self._wanted.wait():
            self._searching_since = library.now()
            self._wanted.clear()
            self._latest = (self._searching_since, find_streams())
