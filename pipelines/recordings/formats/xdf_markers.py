"""An XDF stream's markers, at the samples of the signal."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels.triggers import Onsets, named_column, value_column
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings.contents import Event
from nervelane.pipelines.recordings.formats.xdf_chunks import Stream
from nervelane.pipelines.recordings.formats.xdf_clock import Clock
from nervelane.pipelines.recordings.formats.xdf_timeline import Timeline, samples_at, times_at
from nervelane.pipelines.recordings.labels import label_text

logger = logging.getLogger(__name__)

_NEAR_S = 10.0
_MOST_SCATTER_S = 1.0
"""Of the time that a recorder takes to write a marker."""


def read_markers(
    stream: Stream, signals: Sequence[Stream], timelines: Sequence[Timeline], channel: str | None
) -> list[Event]:
    """`timelines` are those of `signals`. `channel` is the one that the user named."""
    labels = stream.metadata("label")
    column = value_column(labels) if channel is None else named_column(labels, channel)
    if column is None:
        has = listed(label or number for number, label in enumerate(labels))
        raise RecordingError(
            f'Stream "{stream.name}" of {stream.path.name} has no channel "{channel}". It has {has}.'
        )
    onsets, texts, stamps, kept = Onsets(labels[column]), [], [], []
    for stamps_s, values in stream.chunks():
        places, codes = np.arange(len(values)), values[:, column]
        if stream.rate_hz and not stream.is_text:  # A trigger channel in a stream of its own.
            places, codes = onsets(codes)
        stamps.append(stamps_s)
        kept.append(np.isin(np.arange(len(values)), places))
        texts += [label_text(code) for code in codes.tolist()]
    times_s = _on_the_signals_clock(stream, stamps, signals, timelines)
    samples = samples_at(timelines, times_s[np.concatenate(kept)]).tolist()
    return [Event(at, at, text) for at, text in zip(samples, texts, strict=True) if text]


def _on_the_signals_clock(
    stream: Stream,
    stamps: Sequence[NDArray[np.float64]],
    signals: Sequence[Stream],
    timelines: Sequence[Timeline],
) -> NDArray[np.float64]:
    """`stamps` are those of each chunk."""
    spans = [(segment[0, 1], segment[-1, 1]) for timeline in timelines for segment in timeline.segments]
    start_s, stop_s = np.min(spans) - _NEAR_S, np.max(spans) + _NEAR_S
    own_s, signals_s = (Clock(each)(np.concatenate(stamps)) for each in (stream, signals[0]))
    for times_s in (own_s, signals_s):
        if np.any((times_s >= start_s) & (times_s <= stop_s)):
            return times_s
    # A recorder writes what it gets as it comes, so the order in the file ties the two clocks together.
    written = np.array([sum(signal.samples_before(at) for signal in signals) for at in stream.places])
    lags_s = times_at(timelines, written) - own_s[np.cumsum([len(each) for each in stamps]) - 1]
    lag_s = np.nanmedian(lags_s)
    what = f'{stream.path.name}: the markers of "{stream.name}" are on another clock than the signal'
    if written[0] < written[-1] and np.nanmedian(np.abs(lags_s - lag_s)) < _MOST_SCATTER_S:
        logger.warning("%s. They are placed by when they were written, which may be half a second off.", what)
        return np.asarray(own_s + lag_s)
    logger.warning("%s, and nothing in the file ties the two together. Give the labels with --events.", what)
    return own_s
