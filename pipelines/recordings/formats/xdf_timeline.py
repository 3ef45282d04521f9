"""When the samples of an XDF stream were taken, on the recorder's clock."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recordings.formats.xdf_chunks import Stream
from nervelane.pipelines.recordings.formats.xdf_clock import Clock
from nervelane.pipelines.recordings.timing import find_gaps

_BATCH_SAMPLES = 1 << 16
_KNOT_S = 2.0
"""Stamps are averaged over this long. That removes jitter, and still follows drift."""


class Timeline:
    """The gaps of a stream, and a few times for each segment. It never holds all the stamps."""

    def __init__(self, stream: Stream, rate_hz: float) -> None:
        self.samples = stream.samples
        self.breaks: list[int] = []
        self.rate_hz = rate_hz
        knots: list[tuple[float, float]] = []
        width = max(round(_KNOT_S * rate_hz), 1)
        first, before = 0, np.empty(0)
        for stamps_s in _batches(stream, rate_hz):
            gaps = (find_gaps(np.concatenate([before, stamps_s]), 1 / rate_hz) - len(before)).tolist()
            self.breaks += [first + gap for gap in gaps]
            for start, stop in pairwise(sorted({0, *gaps, len(stamps_s)})):
                edges = np.linspace(start, stop, max((stop - start) // width, 1) + 1).astype(int)
                knots += [(first + (a + b - 1) / 2, float(stamps_s[a:b].mean())) for a, b in pairwise(edges)]
            first, before = first + len(stamps_s), stamps_s[-1:]
        table = np.array(knots)
        self.segments = [
            self._extended(piece, start, stop - 1)
            for piece, (start, stop) in zip(
                np.split(table, np.searchsorted(table[:, 0], self.breaks)),
                pairwise([0, *self.breaks, self.samples]),
                strict=True,
            )
        ]
        self.start_s = float(self.segments[0][0, 1])
        self.stop_s = float(self.segments[-1][-1, 1])

    @property
    def measured_rate_hz(self) -> float:
        """Samples for each second of the stamps, without the gaps."""
        samples, seconds = np.sum([segment[-1] - segment[0] for segment in self.segments], axis=0)
        return float(samples / seconds) if seconds > 0 else self.rate_hz

    def _extended(self, knots: NDArray[np.float64], first: int, last: int) -> NDArray[np.float64]:
        """(sample, time) knots that reach from the segment's first sample to its last."""
        samples, seconds = knots[-1] - knots[0]
        period_s = seconds / samples if samples and seconds > 0 else 1 / self.rate_hz
        ends = [
            (at, knot[1] + (at - knot[0]) * period_s) for at, knot in ((first, knots[0]), (last, knots[-1]))
        ]
        return np.vstack([ends[0], knots, ends[1]])


def samples_at(timelines: Sequence[Timeline], times_s: NDArray[np.float64]) -> NDArray[np.int64]:
    """The sample nearest to each time, in these streams joined. A time in a gap gets the sample after it."""
    segments, rate_hz = _joined(timelines), timelines[0].rate_hz
    found = np.empty(len(times_s))
    # Markers come in order, so after a clock that jumped back, a time belongs to the later segment only
    # once the markers have passed the earlier one, or have jumped back too.
    index, previous_s = 0, -np.inf
    for place, time_s in enumerate(times_s.tolist()):
        if time_s < previous_s:
            holding = [n for n, s in enumerate(segments) if s[0, 1] <= time_s <= s[-1, 1]]
            index = next((n for n in holding if n > index), holding[-1] if holding else 0)
        while index + 1 < len(segments) and time_s > segments[index][-1, 1] + 0.5 / rate_hz:
            index += 1
        samples, seconds = segments[index].T
        found[place] = np.interp(time_s, seconds, samples)
        if index == 0 and time_s < seconds[0]:
            found[place] += (time_s - seconds[0]) * rate_hz
        elif index + 1 == len(segments) and time_s > seconds[-1]:
            found[place] += (time_s - seconds[-1]) * rate_hz
        previous_s = time_s
    return np.asarray(np.round(np.nan_to_num(found, nan=-1).clip(-1e15, 1e15)), np.int64)


def times_at(timelines: Sequence[Timeline], samples: NDArray[np.int64]) -> NDArray[np.float64]:
    """The inverse of `samples_at`."""
    return np.interp(samples, *np.vstack(_joined(timelines)).T)


def _joined(timelines: Sequence[Timeline]) -> list[NDArray[np.float64]]:
    segments, first = [], 0
    for timeline in timelines:
        segments += [segment + np.array([first, 0]) for segment in timeline.segments]
        first += timeline.samples
    return segments


def _mended(stamps_s: NDArray[np.float64], period_s: float) -> NDArray[np.float64]:
    """A stamp that is no number follows from the nearest one before it, or else after it."""
    known, every = np.flatnonzero(np.isfinite(stamps_s)), np.arange(len(stamps_s))
    if len(known) in (0, len(stamps_s)):
        return stamps_s
    sources = known[(np.searchsorted(known, every, "right") - 1).clip(0)]
    return np.asarray(stamps_s[sources] + (every - sources) * period_s)


def _batches(stream: Stream, rate_hz: float) -> Iterator[NDArray[np.float64]]:
    clock = Clock(stream)
    waiting: list[NDArray[np.float64]] = []
    count = seen = 0
    for stamps_s, _ in stream.chunks():
        waiting.append(stamps_s)
        count, seen = count + len(stamps_s), seen + len(stamps_s)
        # Gaps are judged against the stamps around them, so the last batch must not be a sliver.
        if seen == stream.samples or min(count, stream.samples - seen) >= _BATCH_SAMPLES:
            yield clock(_mended(np.concatenate(waiting), 1 / rate_hz))
            waiting, count = [], 0
