"""Finds a brief gesture in its trial, whose label only says which seconds hold it."""

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recordings.recording import Recording, Trial
from nervelane.pipelines.stages.layout import AFTER_PEAK_S, Layout
from nervelane.pipelines.training.background import is_background

_SMOOTHING_S = 0.2
_AROUND_S = 0.15
_UNSURE_S = 0.75
"""A window that ends nearer than this to the right moment is neither the gesture nor rest."""


def peak_of(recording: Recording, trial: Trial) -> int:
    """The sample at which the channels' steps are largest. Steps have no offset, so need no filter."""
    signal = np.nan_to_num(recording.read(trial.start, trial.stop).astype(np.float64), posinf=0, neginf=0)
    steps = np.abs(np.diff(signal, axis=0, prepend=signal[:1])).mean(axis=1)
    size = min(max(round(_SMOOTHING_S * recording.rate_hz), 1), len(steps))
    return trial.start + int(np.convolve(steps, np.ones(size), "same").argmax())


def brief_hops(recording: Recording, layout: Layout, rest: str) -> list[tuple[Trial, NDArray[np.int64]]]:
    """Trials with their hops, as `Segment` has them.

    The recording counts as one signal whatever its segments, since a window outlasts most of a short one.
    """
    trials = [
        trial._replace(
            stop=min(
                trial.stop if trial.stop > trial.start else trial.start + layout.trial, recording.samples
            )
        )
        for trial in recording.trials
    ]
    trials = [trial for trial in trials if trial.stop > trial.start]
    ends = (np.arange(recording.samples // layout.hop) + 1) * layout.hop
    owners = np.full(len(ends), -1)
    for number, trial in enumerate(trials):
        owners[slice(*np.searchsorted(ends, [trial.start, trial.stop], "right"))] = number
    if all(trial.label != rest for trial in trials):  # Then the time between the cues is rest.
        owners = np.maximum.accumulate(owners)
    is_clear, found = ends >= layout.window, []
    for trial in trials:
        if trial.label != rest and not is_background(trial.label):
            apart = np.abs(ends - peak_of(recording, trial) - AFTER_PEAK_S * layout.rate_hz)
            is_near = apart <= max(_AROUND_S * layout.rate_hz, layout.hop / 2)
            found.append((trial, np.flatnonzero(is_near & (ends >= layout.window))))
            is_clear &= apart > _UNSURE_S * layout.rate_hz
    for number, trial in enumerate(trials):
        if not is_background(trial.label):
            hops = np.flatnonzero(is_clear & (owners == number))
            for run in np.split(hops, np.flatnonzero(np.diff(hops) > 1) + 1) if len(hops) else ():
                start, stop = int(run[0] * layout.hop), int(ends[run[-1]])
                found.append((Trial(start, stop, rest, trial.repetition), run))
    found = sorted((pair for pair in found if len(pair[1])), key=lambda pair: pair[1][0])
    for index, (trial, hops) in enumerate(found[1:], 1):  # Two gestures may come close together.
        found[index] = (
            trial,
            hops[hops > max(own.max(initial=-1) for _, own in found[max(index - 3, 0) : index])],
        )
    return [pair for pair in found if len(pair[1])]
