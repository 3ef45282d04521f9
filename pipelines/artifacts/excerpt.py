"""The signal that components are found in, and the filters that it is looked at through."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops.intake import LARGEST_VALUE

if TYPE_CHECKING:
    from nervelane.pipelines.recordings.recording import Recording

Floats: TypeAlias = NDArray[np.float64]
Band: TypeAlias = tuple[float | None, float | None]

HIGHPASS_HZ = 1.0
"""Drift isn't made of fixed sources, so a fit never sees it."""
_MOST_VALUES = 1 << 26
_PIECE_S = 30.0
_HIGHEST_SHARE_OF_RATE = 0.45
_BURST_FACTOR, _JOLT_FACTOR = 6.0, 100.0
_MOST_DROPPED_SHARE = 0.1


def band(signal: NDArray[Any], edges_hz: Band, rate_hz: float) -> Floats:
    """`signal`, (samples, ...), filtered with no phase shift, and no edge that the rate can't carry."""
    from scipy.signal import sosfiltfilt

    sections, padding = _sections(edges_hz, rate_hz), min(len(signal) - 1, int(rate_hz))
    return np.asarray(sosfiltfilt(sections, signal, axis=0, padtype="even", padlen=padding))


@functools.lru_cache(64)
def _sections(edges_hz: Band, rate_hz: float) -> Floats:
    from scipy.signal import butter

    edges = zip(edges_hz, ("highpass", "lowpass"), strict=True)
    usable = [(at, kind) for at, kind in edges if at and at < _HIGHEST_SHARE_OF_RATE * rate_hz]
    return np.vstack([butter(2, at, kind, fs=rate_hz, output="sos") for at, kind in usable])


def spread(signal: NDArray[Any]) -> Floats:
    """Each column's standard deviation, as it would be without its rare large values."""
    return np.asarray(1.4826 * np.median(np.abs(signal - np.median(signal, axis=0)), axis=0))


class Finite:
    """Reads a recording without its offsets, and with a straight line through missing values."""

    def __init__(self, recording: "Recording") -> None:
        self._recording, self.offsets = recording, np.full(len(recording.channels), np.nan)

    def read(self, start: int, stop: int) -> NDArray[np.float64]:
        block = np.array(self._recording.read(start, stop), np.float64)
        valid, rows = np.abs(block) < LARGEST_VALUE, np.arange(len(block))
        unknown = np.isnan(self.offsets) & valid.any(axis=0)
        self.offsets[unknown] = block[valid.argmax(axis=0), np.arange(block.shape[1])][unknown]
        block -= self.offsets
        for column in np.flatnonzero(~valid.all(axis=0)):
            known = valid[:, column]
            block[:, column] = np.interp(rows, rows[known], block[known, column]) if known.any() else 0
        return block


@dataclass(frozen=True)
class Excerpt:
    """Pieces of high-passed signal, end to end."""

    samples: NDArray[np.float32]
    """(samples, channels)"""
    rate_hz: float

    @classmethod
    def of(
        cls,
        read: Callable[[int, int], NDArray[Any]],
        segments: Sequence[tuple[int, int]],
        channels: int,
        rate_hz: float,
    ) -> Self:
        """All of a short signal, and evenly spread parts of a long one. `read` must give finite values."""
        longest = max(min(round(_PIECE_S * rate_hz), _MOST_VALUES // (16 * channels)), 2)
        spans = []
        for start, stop in segments:
            edges = np.linspace(start, stop, -(-(stop - start) // longest) + 1).astype(int).tolist()
            spans += [(start, first, last, stop) for first, last in pairwise(edges)]
        share = _MOST_VALUES / (channels * sum(stop - start for start, stop in segments))
        pieces, margin = [], round(2 * rate_hz / HIGHPASS_HZ)
        for number in np.linspace(0, len(spans) - 1, max(int(min(share, 1) * len(spans)), 1)).round():
            start, first, last, stop = spans[int(number)]
            begin = max(first - margin, start)
            wide = band(read(begin, min(last + margin, stop)), (HIGHPASS_HZ, None), rate_hz)
            pieces.append(wide[first - begin : last - begin].astype(np.float32))
        return cls(np.concatenate(pieces), rate_hz)

    @classmethod
    def of_recording(cls, recording: "Recording") -> Self:
        """The same for a file."""
        return cls.of(Finite(recording).read, recording.segments, len(recording.channels), recording.rate_hz)

    @classmethod
    def of_segments(cls, segments: Sequence[NDArray[Any]], rate_hz: float) -> Self:
        """The same for continuous segments in memory, each (samples, channels)."""
        ends = np.cumsum([len(segment) for segment in segments]).tolist()

        def read(start: int, stop: int) -> NDArray[Any]:
            index = int(np.searchsorted(ends, start, "right"))
            offset = ends[index] - len(segments[index])
            return segments[index][start - offset : stop - offset]

        return cls.of(read, list(zip([0, *ends], ends, strict=False)), segments[0].shape[1], rate_hz)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate_hz

    def blocks(self, seconds: float) -> NDArray[np.float32]:
        """(blocks, samples, channels), without what is left over."""
        size = min(max(round(seconds * self.rate_hz), 1), len(self.samples))
        return self.samples[: len(self.samples) // size * size].reshape(-1, size, self.samples.shape[1])

    def without_bursts(self) -> Self:
        """Without the seconds in which the whole cap moved, or an electrode jumped, which ICA would chase."""
        blocks = self.blocks(1.0)
        levels = np.array([block.std(axis=0) for block in blocks])
        usual = np.median(levels, axis=0)
        if not usual.any():
            return self
        levels = levels[:, usual > 0] / np.maximum(usual[usual > 0], np.median(usual))
        # A blink raises the frontal channels, which are never three quarters of a cap.
        whole_cap, loudest = np.quantile(levels, 0.25, axis=1), levels.max(axis=1)
        excess = np.maximum(whole_cap / _BURST_FACTOR, loudest / _JOLT_FACTOR)
        is_burst = excess > max(1, np.quantile(excess, 1 - _MOST_DROPPED_SHARE))
        kept = np.convolve(is_burst, np.ones(3))[1:-1] == 0  # The high-pass rings into the seconds beside it.
        return (
            self if kept.all() or not kept.any() else type(self)(np.concatenate(blocks[kept]), self.rate_hz)
        )

    def rows(self, most: int) -> NDArray[np.int64]:
        """At most so many sample numbers. They are drawn, since a stride could lock on to the mains."""
        return np.sort(np.random.default_rng(0).permutation(len(self.samples))[:most])
