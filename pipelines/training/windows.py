"""Which windows of a recording count, and their labels. Training and evaluation share this rule."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.recordings.recording import Recording, Trial
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.training.peaks import brief_hops


class Segment(NamedTuple):
    """A continuous stretch of a recording."""

    start: int
    stop: int
    trial_hops: list[tuple[Trial, NDArray[np.int64]]]
    """Each trial with the hops, counted from the segment's start, whose windows have its label."""


def labelled_segments(
    recording: Recording, layout: Layout, settle_s: float, rest: str | None = None
) -> Iterator[Segment]:
    """A window has the label of its last sample.

    It is left out if it starts less than `settle_s` after a change of label or the segment's start.
    In a layout of epochs, a trial has the one window that starts nearest to it. In one of brief gestures,
    the windows around a gesture are of the class `rest`.
    """
    if layout.has_beats:
        raise TrainingError("A recipe of heartbeats works only with train, evaluate and cross-validate.")
    lead = _lead(layout, settle_s)
    if settle_s and (layout.is_locked or layout.is_brief):
        kind = "epochs" if layout.is_locked else "brief gestures"
        raise TrainingError(f"--settle has no effect on a recipe of {kind}. Leave it out.")
    if layout.is_locked:
        yield from (_epochs(recording, layout, start, stop) for start, stop in recording.segments)
        return
    are_events = all(trial.stop == trial.start for trial in recording.trials)
    if recording.trials and are_events and not layout.trial:
        raise TrainingError(
            f"The labels of {recording.name} are events without a duration. "
            "Give them one with --event-duration: a number of seconds, or next."
        )
    if layout.is_brief and rest is not None:
        yield Segment(0, recording.samples, brief_hops(recording, layout, rest))
        return
    for start, stop in recording.segments:
        trials = [
            trial._replace(stop=min(trial.start + layout.trial, stop)) if are_events else trial
            for trial in recording.trials_between(start, stop)
            if are_events or trial.stop > trial.start
        ]
        trial_hops = []
        label, since, until = None, start, start
        for trial, following in zip(trials, [*trials[1:], None], strict=False):
            if trial.label != label or trial.start > until:
                label, since = trial.label, trial.start
            until = min(trial.stop, following.start if following else stop)
            # Hop h ends before sample start + (h + 1) * hop.
            least_end = max(since + lead, trial.start + 1) - start
            hops = np.arange(-(-least_end // layout.hop) - 1, (until - start) // layout.hop)
            if len(hops):
                trial_hops.append((trial, hops))
        yield Segment(start, stop, trial_hops)


def timed_segments(recording: Recording, layout: Layout, settle_s: float) -> Iterator[Segment]:
    """For regression: every window from `settle_s` into a segment, in trials of a second without a label.

    Each has the repetition of the recording's own trial that began last.
    """
    first, repetition = -(-_lead(layout, settle_s) // layout.hop) - 1, 0
    for start, stop in recording.segments:
        repetitions = {trial.start: trial.repetition for trial in recording.trials_between(start, stop)}
        trial_hops = []
        for begin, end in pairwise(sorted({*range(start, stop, round(layout.rate_hz)), *repetitions, stop})):
            repetition = repetitions.get(begin, repetition)
            hops = np.arange(max((begin - start) // layout.hop, first), (end - start) // layout.hop)
            if len(hops):
                trial_hops.append((Trial(begin, end, "", repetition), hops))
        yield Segment(start, stop, trial_hops)


def _lead(layout: Layout, settle_s: float) -> int:
    """How many samples after a change the first window may end."""
    if not 0 <= settle_s <= 3600:
        raise TrainingError(f"The time to settle must be from 0 to 3600 s, but is {settle_s:g}.")
    return round(settle_s * layout.rate_hz) + layout.window


def _epochs(recording: Recording, layout: Layout, start: int, stop: int) -> Segment:
    trial_hops = []
    for trial in recording.trials_between(start, stop):
        hops = -(-(trial.start - start - layout.hop // 2 + layout.window) // layout.hop)
        if layout.window <= hops * layout.hop <= stop - start:
            trial_hops.append((trial._replace(stop=start + hops * layout.hop), np.array([hops - 1])))
    return Segment(start, stop, trial_hops)
