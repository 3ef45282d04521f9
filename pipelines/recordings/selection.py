"""Picks repetitions out of a recording."""

import bisect
import dataclasses
import functools
import math
import re
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings.recording import Recording

_RANGE = re.compile(r"\s*(\d{1,9})\s*(-\s*(\d{1,9})?\s*)?", re.ASCII)


def pick_repetitions(recording: Recording, wanted: str) -> Recording:
    """Keep the trials of repetitions such as `0-3`, `1-` or `0,2`. Each cut starts a new segment."""
    parsed = [parse_range(item) for item in wanted.split(",")]
    ranges = [item for item in parsed if item and item[0] <= item[1]]
    if len(ranges) < len(parsed):
        raise RecordingError(f'"{wanted}" is not a set of repetitions. Write it like 0-3, 1- or 0,2.')
    trials = [t for t in recording.trials if any(low <= t.repetition <= high for low, high in ranges)]

    spans: list[list[int]] = []
    onsets = [
        *(trial.start for trial in recording.trials if trial.start < recording.samples),
        recording.samples,
    ]
    only_events = all(trial.stop == trial.start for trial in recording.trials)
    for trial in trials:
        stop = trial.stop
        if only_events:  # What an event evokes comes after it.
            stop = onsets[min(bisect.bisect_right(onsets, trial.start), len(onsets) - 1)]
        if spans and trial.start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], stop)
        elif stop > trial.start:
            spans.append([trial.start, stop])
    if not spans:
        present = listed(sorted({trial.repetition for trial in recording.trials}))
        raise RecordingError(f"{recording.name} has no repetition in {wanted}. It has {present or 'none'}.")

    starts = [start for start, _ in spans]
    offsets = [0, *accumulate(stop - start for start, stop in spans)]

    def moved(sample: int) -> int:
        index = max(bisect.bisect_right(starts, sample) - 1, 0)
        return min(offsets[index] + max(sample - starts[index], 0), offsets[index + 1])

    def kept(sample: int) -> bool:
        index = bisect.bisect_right(starts, sample) - 1
        return index >= 0 and sample < spans[index][1]

    def read(whole: Callable[[int, int], NDArray[Any]], start: int, stop: int) -> NDArray[Any]:
        pieces = []
        for index in range(bisect.bisect_right(offsets, start) - 1, bisect.bisect_left(offsets, stop)):
            shift = starts[index] - offsets[index]
            first, last = max(start, offsets[index]), min(stop, offsets[index + 1])
            pieces.append(whole(first + shift, last + shift))
        return np.concatenate(pieces) if pieces else whole(0, 0)

    return dataclasses.replace(
        recording,
        samples=offsets[-1],
        read=functools.partial(read, recording.read),
        read_targets=functools.partial(read, recording.read_targets),
        trials=tuple(t._replace(start=moved(t.start), stop=moved(t.stop)) for t in trials if kept(t.start)),
        breaks=tuple(sorted({*offsets, *map(moved, recording.breaks)} - {0, offsets[-1]})),
    )


def parse_range(text: str) -> tuple[int, float] | None:
    """The first and last number of `3`, `0-3` or `1-`."""
    match = _RANGE.fullmatch(text)
    if match is None:
        return None
    first = int(match[1])
    return first, (first if not match[2] else int(match[3]) if match[3] else math.inf)
