"""XDF: one signal out of its streams, with labels from the marker streams."""

import dataclasses
import logging
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from nervelane.pipelines.channels import devices, names
from nervelane.pipelines.channels.triggers import is_marker_stream
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings.contents import Column, Contents, is_narrow, joined
from nervelane.pipelines.recordings.formats.xdf_chunks import Stream, open_streams
from nervelane.pipelines.recordings.formats.xdf_markers import read_markers
from nervelane.pipelines.recordings.formats.xdf_timeline import Timeline
from nervelane.pipelines.recordings.formats.xdf_trials import TRIALS, read_trials
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.roles import Role, role_of

logger = logging.getLogger(__name__)

OWN_TYPE_PREFIX = "nervelane."
"""Streams of such a type hold decisions, trials and state for replay. They are never signal or markers."""

_MARKER_TYPE = re.compile(r"marker|event|trigger|stim", re.IGNORECASE)
_RATE_ALARM = 0.05


def read(path: Path, options: ReadOptions) -> Contents:
    every = open_streams(path)
    streams = [stream for stream in every if not stream.type.startswith(OWN_TYPE_PREFIX)]
    candidates = _candidates(path.name, streams, options)
    rate_hz = candidates[0].rate_hz or options.rate_hz
    if not rate_hz:
        raise RecordingError(
            f"{_title(candidates[0])} of {path.name} has no regular rate. Give one with --rate."
        )
    timelines = [Timeline(stream, rate_hz) for stream in candidates]
    pairs = pairwise(zip(candidates, timelines, strict=True))
    if not all(_follows(*earlier, *later) for earlier, later in pairs):
        raise _ambiguous(path.name, candidates)
    longest = max(timelines, key=lambda timeline: timeline.samples)
    if options.rate_hz is None and abs(longest.measured_rate_hz / rate_hz - 1) > _RATE_ALARM:
        logger.warning(
            "%s declares %g Hz, but its time stamps show %.4g Hz. Samples were lost, or it needs --rate.",
            path.name,
            rate_hz,
            longest.measured_rate_hz,
        )

    parts = [_source(stream, timeline) for stream, timeline in zip(candidates, timelines, strict=True)]
    others = [
        s for s in streams if s not in candidates and (s.is_text or not s.rate_hz or _carries_markers(s))
    ]
    chosen, channel = _matching(others, options.label_column) if options.label_column else [], None
    if options.label_column and not chosen and "/" in options.label_column:
        wanted, _, channel = options.label_column.rpartition("/")
        chosen = _matching(others, wanted)
    if not chosen and (trials := next((stream for stream in every if stream.type == TRIALS), None)):
        return dataclasses.replace(joined(path.name, parts), events=read_trials(trials, timelines))
    markers = [stream for stream in chosen or _usual_markers(others) if stream.samples]
    if len({stream.name for stream in markers}) > 1:
        logger.warning(
            "%s has labels from %s together. Choose one with --label-column.",
            path.name,
            listed(map(_title, markers)),
        )
    events = [
        event
        for stream in markers
        for event in read_markers(stream, candidates, timelines, channel if chosen else None)
    ]
    return dataclasses.replace(joined(path.name, parts), events=events, labels_chosen=bool(chosen))


def _candidates(name: str, streams: Sequence[Stream], options: ReadOptions) -> list[Stream]:
    """Streams of one name and layout, in the order in which they start."""
    numeric = [stream for stream in streams if not stream.is_text and stream.samples]
    present = listed(map(_title, streams)) or "no streams"
    if options.stream is not None:
        found = _matching(numeric, options.stream)
        if not found:
            raise RecordingError(
                f'{name} has no stream of numbers "{options.stream}" for --stream. It has {present}.'
            )
    else:
        found = [stream for stream in numeric if not _carries_markers(stream)]
        found = [stream for stream in found if stream.rate_hz] or found
        found = [stream for stream in found if names.is_signal_type(stream.type)] or found
        if not found:
            raise RecordingError(f"{name} holds no samples of a signal. It has {present}.")
    if len({(s.name, s.rate_hz, s.channel_count, tuple(_channels(s))) for s in found}) > 1:
        raise _ambiguous(name, found)
    return sorted(found, key=lambda stream: stream.places[0])


def _follows(earlier: Stream, before: Timeline, later: Stream, after: Timeline) -> bool:
    """Whether two streams are one amplifier that connected again, perhaps with its clock reset."""
    same_source = bool(earlier.source_id) and earlier.source_id == later.source_id
    return after.start_s > before.stop_s or (same_source and later.places[0] > earlier.places[-1])


def _ambiguous(name: str, streams: Sequence[Stream]) -> RecordingError:
    return RecordingError(
        f"{name} has several signals: {listed(map(_title, streams))}. "
        "Choose one with --stream, by its number, name, type or source id."
    )


def _title(stream: Stream) -> str:
    source = f", source id {stream.source_id}" if stream.source_id else ""
    size = f"{stream.channel_count} x {stream.samples} at {stream.rate_hz:g} Hz"
    return f'stream {stream.number} "{stream.name}" ({stream.type or "no type"}, {size}{source})'


def _matching(streams: Sequence[Stream], wanted: str) -> list[Stream]:
    for field in ("name", "number", "source_id", "type"):
        if found := [s for s in streams if str(getattr(s, field)).casefold() == wanted.strip().casefold()]:
            return found
    return []


def _usual_markers(streams: Sequence[Stream]) -> list[Stream]:
    typed = [stream for stream in streams if _carries_markers(stream)]
    return typed or [stream for stream in streams if stream.is_text]


def _carries_markers(stream: Stream) -> bool:
    return bool(_MARKER_TYPE.search(stream.type)) or is_marker_stream(stream.name, stream.type)


def _channels(stream: Stream) -> list[tuple[str, ...]]:
    """Each channel's label, type, unit and scaling factor."""
    return list(zip(*map(stream.metadata, ("label", "type", "unit", "scaling_factor")), strict=True))


def _other_role(label: str, kind: str) -> Role:
    return next((role for role in (role_of(label), role_of(kind)) if role != "signal"), "other")


def _columns(stream: Stream) -> list[Column]:
    """The channels are those that the live path takes, so that a model trained on a recording fits it."""
    titles = names.complete(stream.metadata("label"), stream.channel_count)
    device = devices.recognise(stream.name, titles, stream.rate_hz or None)
    spelt = [unit or (device.unit if device else "") for unit in stream.metadata("unit")]
    signal = set(devices.stream_signal(device, titles, stream.metadata("type"), spelt))
    return [
        Column(
            titles[place],
            "signal" if place in signal else _other_role(label, kind),
            spelt[place],
            is_narrow(stream.dtype),
            factor=factor,
        )
        for place, (label, kind, _, factor) in enumerate(_channels(stream))
    ]


def _source(stream: Stream, timeline: Timeline) -> Contents:
    every = list(range(stream.channel_count))
    return Contents(
        name=stream.name,
        columns=_columns(stream),
        samples=stream.samples,
        read=lambda start, stop, wanted: (
            stream.read(start, stop) if wanted == every else stream.read(start, stop).take(wanted, axis=1)
        ),
        rate_hz=timeline.rate_hz,
        breaks=timeline.breaks,
    )
