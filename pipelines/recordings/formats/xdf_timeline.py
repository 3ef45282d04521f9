"""When the samples of an XDF stream were taken, on the recorder's clock."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recordings.formats.xdf_chunks import Stream
from nervelane.pipelines.recordings.timing import find_gaps

_BATCH_SAMPLES = 1 << 16
_KNOT_S = 2.0
"""Stamps are averaged over this long. That removes jitter, and still follows drift."""
_RESET_S = 1.0
"""A clock offset that jumps by more than this belongs to a restarted computer."""


class Clock:
    """From a stream's clock to the recorder's: a robust line through the offsets between each two resets."""

    def __init__(self, offsets: Sequence[tuple[float, float]]) -> None:
        pairs = np.array(offsets, np.float64).reshape(-1, 2)
        pairs = pairs[np.isfinite(pairs).all(axis=1)]
        steps = np.diff(pairs, axis=0)
        pieces = np.split(pairs, np.flatnonzero((steps[:, 0] < 0) | (np.abs(steps[:, 1]) > _RESET_S)) + 1)
        # A lone offset among longer runs is a bad measurement, as when an outlet closes.
        self._pieces = [piece for piece in pieces if len(piece) > 1] or [p for p in pieces[:1] if len(p)]
        self._lines = np.array([_line(piece) for piece in self._pieces])

    def __call__(self, stamps_s: NDArray[np.float64]) -> NDArray[np.float64]:
        if not self._pieces:
            return stamps_s
        nearest, least_s = np.zeros(len(stamps_s), np.intp), np.full(len(stamps_s), np.inf)
        for index, piece in enumerate(self._pieces if len(self._pieces) > 1 else ()):
            away_s = np.maximum(piece[0, 0] - stamps_s, stamps_s - piece[-1, 0])
            nearest[away_s < least_s] = index
            least_s = np.minimum(least_s, away_s)
        origin_s, offset_s, slope = self._lines[nearest].T
        return np.asarray(stamps_s + offset_s + slope * (stamps_s - origin_s))


class Timeline:
    """The gaps of a stream, and a few times for each segment. It never holds all the stamps."""

    def __init__(self, stream: Stream, rate_hz: float) -> None:
        self.samples = stream.samples
        self.breaks: list[int] = []
        self.rate_hz = rate_hz
        knots: list[tuple[float, float]] = []
        width = max(round(_KNOT_S * rate_hz), 1)
        first, before = 0, np.empty(0)
        for stamps_s in _batches(stream):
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
    segments, first = [], 0
    for timeline in timelines:
        segments += [segment + np.array([first, 0]) for segment in timeline.segments]
        first += timeline.samples
    rate_hz = timelines[0].rate_hz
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


def _line(offsets: NDArray[np.float64]) -> tuple[float, float, float]:
    times_s, values_s = offsets[:, 0] - offsets[0, 0], offsets[:, 1]
    half = len(offsets) // 2
    spans_s, rises_s = (column[len(column) - half :] - column[:half] for column in (times_s, values_s))
    slope = float(np.median(rises_s[spans_s > 0] / spans_s[spans_s > 0])) if np.any(spans_s > 0) else 0.0
    return offsets[0, 0], float(np.median(values_s - slope * times_s)), slope


def _batches(stream: Stream) -> Iterator[NDArray[np.float64]]:
    clock = Clock(stream.clock_offsets)
    waiting: list[NDArray[np.float64]] = []
    count = seen = 0
    for stamps_s, _ in stream.chunks():
        waiting.append(stamps_s)
        count, seen = count + len(stamps_s), seen + len(stamps_s)
        # Gaps are judged against the stamps around them, so the last batch must not be a sliver.
        if seen == stream.samples or min(count, stream.samples - seen) >= _BATCH_SAMPLES:
            yield clock(np.concatenate(waiting))
            waiting, count = [], 0
