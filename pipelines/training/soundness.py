"""Finds the electrodes that were faulty in a training recording, so that no fault is learned as normal."""

import dataclasses
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops import quality
from nervelane.pipelines.models.quality import LEAST_CLIPPED_SHARE, SILENT_RATIO, span_of
from nervelane.pipelines.recordings.recording import changes
from nervelane.pipelines.stages.signal import TrainingSignal
from nervelane.pipelines.training.quality import measures_of

_QUIET_SHARE = 0.1
_AT_EASE_RATIO = 2.0
_SWAMPING_RATIO = 20.0
_LEAST_FROZEN_SAMPLES = 16
_MOST_SPOILT = 0.5
_MOST_SPOILT_OF_A_CLASS = 0.75


class Soundness(NamedTuple):
    """What of a signal may be learned from."""

    used: NDArray[np.bool_]
    """(channels,): false for one that was faulty too often, and that the model must do without."""
    hops: NDArray[np.bool_]
    """Counted through all segments: true where no used channel has a fault, or is near one."""
    windows: NDArray[np.bool_]
    """(wanted windows,): those that lie wholly in such hops."""
    culprits: NDArray[np.bool_]
    """(channels,): the used ones that spoil a wanted window."""


def inspect(signal: TrainingSignal) -> Soundness:
    """Judge the raw signal by itself, with no model to compare it with."""
    layout, span = signal.layout, span_of(signal.layout)
    short = dataclasses.replace(signal, layout=dataclasses.replace(layout, window=span)).with_every_window()
    faults = short.by_segment(_faults(measures_of(short), span))
    reach, margin = -(-layout.window // layout.hop), -(-span // layout.hop)
    by_hop, by_window = [], []
    for found, wanted in zip(faults, signal.hops, strict=True):
        # A fault shows only once it fills much of a span, and rings in the filters when it ends.
        found = np.pad(found, ((margin - 1, 0), (0, 0)))
        hops = np.arange(len(found))
        by_hop.append(_any_between(found, hops - margin, hops + 2 * margin))
        by_window.append(_any_between(by_hop[-1], wanted + 1 - reach, wanted + 1))
    faulty, spoilt = np.concatenate(by_hop), np.concatenate(by_window)
    if len(spoilt):
        used = _used(spoilt, np.concatenate(signal.labels or ()))
    else:
        used = _used(faulty, np.zeros(len(faulty), np.int64))
    sound_hops, sound_windows = (np.asarray(~rows[:, used].any(axis=1)) for rows in (faulty, spoilt))
    return Soundness(used, sound_hops, sound_windows, used & spoilt.any(axis=0))


def _faults(measures: NDArray[np.float32], span: int) -> NDArray[np.bool_]:
    """(windows, channels), from the quality kernel's measures of consecutive windows."""
    levels = measures[:, quality.LEVEL]
    mains = measures[:, quality.MAINS_50 : quality.MAINS_60 + 1].max(axis=1)
    faults = (levels == 0) | (measures[:, quality.STILL] >= max(span / 2, _LEAST_FROZEN_SAMPLES))
    if faults.all():
        return np.asarray(faults)
    sizes = np.maximum(levels, mains)
    faults |= levels < _quiet(levels, ~faults) / SILENT_RATIO
    quiet = _quiet(sizes, ~faults)
    # A hard gesture may drive a sound amplifier to its rails. A fault goes on while the others are at ease.
    at_ease = np.median(sizes, axis=1) <= _AT_EASE_RATIO * quiet
    suspect = (measures[:, quality.CLIPPED] > LEAST_CLIPPED_SHARE) | (mains > _SWAMPING_RATIO * quiet)
    for channel in np.flatnonzero(suspect.any(axis=0)):
        for start, stop in pairwise((0, *changes(suspect[:, channel]), len(suspect))):
            faults[start:stop, channel] |= suspect[start, channel] and at_ease[start:stop].any()
    return np.asarray(faults)


def _quiet(sizes: NDArray[np.float32], among: NDArray[np.bool_]) -> float:
    """The typical channel's size when little is going on."""
    own = [column[kept] for column, kept in zip(sizes.T, among.T, strict=True) if kept.any()]
    return float(np.median([np.quantile(column, _QUIET_SHARE) for column in own]))


def _any_between(
    rows: NDArray[np.bool_], starts: NDArray[np.int64], stops: NDArray[np.int64]
) -> NDArray[np.bool_]:
    counts = np.pad(np.cumsum(rows, axis=0, dtype=np.int32), ((1, 0), (0, 0)))
    return np.asarray(counts[stops.clip(0, len(rows))] > counts[starts.clip(0, len(rows))])


def _used(spoilt: NDArray[np.bool_], labels: NDArray[np.int64]) -> NDArray[np.bool_]:
    """A window in which the whole amplifier was out counts against no electrode."""
    telling = ~spoilt.all(axis=1)
    if not telling.any():
        return np.zeros(spoilt.shape[1], bool)
    spoilt, labels = spoilt[telling], labels[telling]
    worst = np.max([spoilt[labels == label].mean(axis=0) for label in np.unique(labels)], axis=0)
    return np.asarray((spoilt.mean(axis=0) <= _MOST_SPOILT) & (worst <= _MOST_SPOILT_OF_A_CLASS))
