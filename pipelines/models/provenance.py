"""Which signal a model learned from, kept as hashes that find it again in any file and under any cut.

A mark is the hash of a few samples, with the length of the stretch that they begin. It holds no signal.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels.matching import Input, match
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.recordings.recording import Recording, Span, Trial

PROVENANCE_KEY = "provenance"
"""Beside the stages' keys. A model that has no arrays under it doesn't know what it learned from."""
SHAPES: Shapes = {
    "marks": (np.int64, ("marks",)),
    "lengths": (np.int32, ("marks",)),
    "complete": (np.bool_, (1,)),
}

_MARK_SAMPLES = 32
_LEAST_VALUES = 8
"""With fewer different samples, as in a flat stretch, a mark would be found in other signal too."""
_STRETCH_S = 1.0
_ODD = np.uint64(0x9E3779B97F4A7C15)


def trial_spans(recordings: Sequence[Recording], trials: Iterable[tuple[int, Trial]]) -> list[Span]:
    """Of these trials of these runs."""
    return [Span(recordings[run], trial.start, trial.stop) for run, trial in trials]


def mark(expected: Input, learned: Iterable[Span]) -> Learned:
    """The arrays for `PROVENANCE_KEY`."""
    size = max(round(_STRETCH_S * expected.rate_hz), _MARK_SAMPLES)
    stretches: dict[Recording, list[tuple[int, int]]] = defaultdict(list)
    for recording, start, stop in learned:
        edges = np.linspace(start, stop, max((stop - start) // size, 1) + 1).astype(int)
        stretches[recording] += zip(edges[:-1], np.diff(edges), strict=True)
    marks, lengths = [], []
    for recording, own in stretches.items():
        starts, spans = np.array(own, np.int64).reshape(-1, 2).T
        for first, rows in _rows(expected, recording):
            inside = (starts >= first) & (starts < first + len(rows))
            picked = rows[starts[inside] - first]
            telling = np.count_nonzero(np.diff(np.sort(picked)), axis=1) >= _LEAST_VALUES - 1
            marks += _hashes(picked[telling]).tolist()
            lengths += spans[inside][telling].tolist()
    return {
        "marks": np.array(marks, np.int64),
        "lengths": np.array(lengths, np.int32),
        "complete": np.ones(1, bool),
    }


def joined(old: Learned, new: Learned) -> Learned:
    """Of a model that went on learning."""
    if not old:
        return {**new, "complete": np.zeros(1, bool)}
    return {**old, **{name: np.concatenate([old[name], new[name]]) for name in ("marks", "lengths")}}


def known_samples(expected: Input, provenance: Learned, recording: Recording) -> NDArray[np.bool_]:
    """(samples,): true for those that the model learned from."""
    known = np.zeros(recording.samples, bool)
    if not provenance or not len(provenance["marks"]):
        return known
    order = np.lexsort((-provenance["lengths"], provenance["marks"]))
    marks, lengths = provenance["marks"][order], provenance["lengths"][order].clip(0)
    for first, rows in _rows(expected, recording):
        hashes = _hashes(rows)
        places = np.searchsorted(marks, hashes).clip(0, len(marks) - 1)
        for at in np.flatnonzero(marks[places] == hashes).tolist():
            known[first + at : first + at + int(lengths[places[at]])] = True
    return known


def _rows(expected: Input, recording: Recording) -> Iterator[tuple[int, NDArray[np.uint64]]]:
    """For each block, its first sample, and a view with the hashes of the samples that each one begins."""
    columns = match(expected, recording.info).columns
    weights = _stirred(np.arange(1, len(columns) + 1, dtype=np.uint64)) | np.uint64(1)
    for first in range(0, recording.samples - _MARK_SAMPLES + 1, recording.block_samples):
        stop = min(first + recording.block_samples + _MARK_SAMPLES - 1, recording.samples)
        block = recording.read(first, stop)
        with np.errstate(over="ignore", invalid="ignore"):
            bits = (block[:, columns].astype(np.float32) + np.float32(0)).view(np.uint32)
        yield first, np.lib.stride_tricks.sliding_window_view(_stirred(bits @ weights), _MARK_SAMPLES)


def _hashes(rows: NDArray[np.uint64]) -> NDArray[np.int64]:
    weights = _stirred(np.arange(1, _MARK_SAMPLES + 1, dtype=np.uint64)) | np.uint64(1)
    return np.asarray(rows @ weights).view(np.int64)


def _stirred(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for _ in range(2):
        values = values * _ODD
        values ^= values >> np.uint64(32)
    return values
