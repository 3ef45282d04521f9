"""Picks channels and repetitions out of a recording."""

import bisect
import dataclasses
import math
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels import names
from nervelane.pipelines.errors import RecordingError
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.settings import listed

_RANGE = re.compile(r"\s*(\d{1,9})\s*(-\s*(\d{1,9})?\s*)?", re.ASCII)


def pick_channels(recording: Recording, wanted: Sequence[str]) -> Recording:
    """Keep these channels, in this order. Each is a name, or a column number or range counted from 0."""
    count = len(recording.channels)
    places = {names.key(name): column for column, name in enumerate(recording.channels)}
    columns: list[int] = []
    for item in wanted:
        if names.key(item) in places:
            columns.append(places[names.key(item)])
            continue
        first, last = _parse_range(item) or (count, count)
        last = count - 1 if last == math.inf else int(last)
        if not first <= last < count:
            raise RecordingError(
                f'{recording.name} has no channel "{item}". '
                f"It has {listed(recording.channels)}, which are columns 0-{count - 1}."
            )
        columns.extend(range(first, last + 1))
    if len(set(columns)) < len(columns):
        raise RecordingError(f"--channels names a channel twice: {listed(wanted)}.")
    return dataclasses.replace(
        recording,
        channels=tuple(recording.channels[column] for column in columns),
        read=lambda start, stop: recording.read(start, stop)[:, columns],
        recorded_channels=recording.recorded_channels or count,
    )


def pick_repetitions(recording: Recording, wanted: str) -> Recording:
    """Keep the trials of repetitions such as `0-3`, `1-` or `0,2`. Each cut starts a new segment."""
    parsed = [_parse_range(item) for item in wanted.split(",")]
    ranges = [item for item in parsed if item and item[0] <= item[1]]
    if len(ranges) < len(parsed):
        raise RecordingError(f'"{wanted}" is not a set of repetitions. Write it like 0-3, 1- or 0,2.')
    trials = [t for t in recording.trials if any(low <= t.repetition <= high for low, high in ranges)]

    spans: list[list[int]] = []
    for trial in trials:
        if spans and trial.start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], trial.stop)
        elif trial.stop > trial.start:
            spans.append([trial.start, trial.stop])
    if not spans:
        present = listed(sorted({trial.repetition for trial in recording.trials if trial.stop > trial.start}))
        raise RecordingError(f"{recording.name} has no repetition in {wanted}. It has {present or 'none'}.")

    starts = [start for start, _ in spans]
    offsets = [0, *accumulate(stop - start for start, stop in spans)]

    def moved(sample: int) -> int:
        index = max(bisect.bisect_right(starts, sample) - 1, 0)
        return min(offsets[index] + max(sample - starts[index], 0), offsets[index + 1])

    def read(start: int, stop: int) -> NDArray[Any]:
        pieces = []
        for index in range(bisect.bisect_right(offsets, start) - 1, bisect.bisect_left(offsets, stop)):
            shift = starts[index] - offsets[index]
            first, last = max(start, offsets[index]), min(stop, offsets[index + 1])
            pieces.append(recording.read(first + shift, last + shift))
        return np.concatenate(pieces) if pieces else recording.read(0, 0)

    return dataclasses.replace(
        recording,
        samples=offsets[-1],
        read=read,
        trials=tuple(t._replace(start=moved(t.start), stop=moved(t.stop)) for t in trials),
        breaks=tuple(sorted({*offsets, *map(moved, recording.breaks)} - {0, offsets[-1]})),
    )


def _parse_range(text: str) -> tuple[int, float] | None:
    match = _RANGE.fullmatch(text)
    if match is None:
        return None
    first = int(match[1])
    return first, (first if not match[2] else int(match[3]) if match[3] else math.inf)
