"""Counts selections: how many are right, how fast they come, and how often one comes unasked."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.decoding.speller import PAUSE_S
from nervelane.pipelines.evaluation.playing import WARMING_UP
from nervelane.pipelines.recordings.recording import Trial
from nervelane.pipelines.stages.layout import Layout


@dataclass(frozen=True, kw_only=True)
class Selections:
    """Of what the policy selects. A figure that can't be measured is None."""

    simulated: bool
    """Whether the recording's epochs were drawn into a simulated speller."""
    choices: int
    error_rate: float
    """The policy's."""
    trials: int
    """Those in which a choice was asked for."""
    right: int
    wrong: int
    """Selections of another choice, and any after a trial's first."""
    missed: int
    """Trials without a selection."""
    accuracy: float | None
    """The share of those trials' selections that are right."""
    trial_accuracy: float | None
    """The share of all trials that went right: the first selection was the one asked for, or none at rest."""
    selections_per_minute: float | None
    """A trial takes the time to its first selection, or all of its length, and a second more."""
    bits_per_minute: float | None
    """Wolpaw's information transfer rate."""
    rest_minutes: float
    false_selections: int
    """In that time."""
    false_selections_per_minute: float | None

    def summary(self) -> list[str]:
        """In words."""
        lines = [f"In a simulated speller of {self.choices} symbols, with these epochs:"] * self.simulated
        if self.trials:
            lines.append(
                f"Selections at an error rate of {self.error_rate:g}: {self.right} right and {self.wrong} "
                f"wrong, with none in {self.missed} of {self.trials} trials."
            )
        if self.accuracy is not None:
            lines.append(
                f"That is an accuracy of {self.accuracy:.1%}, {self.selections_per_minute:.1f} selections a "
                f"minute, and an information transfer rate of {self.bits_per_minute:.1f} bits a minute."
            )
        if self.false_selections_per_minute is not None:
            lines.append(
                f"False selections: {self.false_selections_per_minute:.2f} a minute, or "
                f"{self.false_selections} in {self.rest_minutes:.1f} minutes without attending."
            )
        return lines


def bits_of(accuracy: float, choices: int) -> float:
    """What one selection tells, after Wolpaw. It is 0 at chance and under."""
    if accuracy <= 1 / choices:
        return 0.0
    lost = (1 - accuracy) * math.log2((1 - accuracy) / (choices - 1)) if accuracy < 1 else 0.0
    return math.log2(choices) + accuracy * math.log2(accuracy) + lost


class SelectionCount:
    """Takes one trial at a time."""

    def __init__(self, choices: int, error_rate: float, *, simulated: bool = False) -> None:
        self.choices, self._error_rate, self._simulated = choices, error_rate, simulated
        self._counts: Counter[str] = Counter()
        self._attended_s = self._rest_s = 0.0

    def add(self, truth: object | None, selected: Sequence[object], seconds: float) -> None:
        """`truth` is None at rest. `seconds` is all of rest, and else up to any first selection."""
        if truth is None:
            self._counts.update(rests=1, quiet=not selected, false=len(selected))
            self._rest_s += seconds
            return
        is_right = bool(selected) and selected[0] == truth
        self._counts.update(trials=1, right=is_right, wrong=len(selected) - is_right, missed=not selected)
        self._attended_s += seconds + PAUSE_S

    def add_hops(
        self,
        outcomes: NDArray[np.int64],
        start: int,
        trials: Sequence[Trial],
        counted: dict[Trial, int | None],
        layout: Layout,
        rest: int | None,
    ) -> None:
        """The hops of a segment from sample `start`. `counted` has the class of each trial that counts.

        A trial's signal stays in the window after its end, so its own choice may come that much late.
        """
        ends = start + layout.hop * np.arange(1, len(outcomes) + 1)
        made = {
            int(ends[hop]): int(outcomes[hop]) for hop in np.flatnonzero((outcomes >= 0) & (outcomes != rest))
        }
        for trial, following in zip(trials, [*trials[1:], None], strict=False):
            stop = trial.stop if trial.stop > trial.start else trial.start + layout.trial
            stop = min(stop, following.start) if following else stop
            truth = counted.get(trial)
            own = [at for at in made if trial.start < at <= stop]
            if not own and truth is not None:
                own = [at for at in made if stop < at <= stop + layout.window and made[at] == truth][:1]
            selected = [made.pop(at) for at in own]
            until = own[0] if own and truth is not None else stop
            hops = np.count_nonzero((ends > trial.start) & (ends <= until) & (outcomes != WARMING_UP))
            if trial in counted and hops:
                self.add(truth, selected, int(hops) * layout.hop / layout.rate_hz)

    def figures(self) -> Selections:
        """Of all that was added."""
        counts = self._counts
        made, minutes, every = (
            counts["right"] + counts["wrong"],
            self._rest_s / 60,
            counts["trials"] + counts["rests"],
        )
        accuracy = counts["right"] / made if made else None
        pace = 60 * (counts["trials"] - counts["missed"]) / self._attended_s if self._attended_s else None
        return Selections(
            simulated=self._simulated,
            choices=self.choices,
            error_rate=self._error_rate,
            trials=counts["trials"],
            right=int(counts["right"]),
            wrong=int(counts["wrong"]),
            missed=int(counts["missed"]),
            accuracy=accuracy,
            trial_accuracy=(counts["right"] + counts["quiet"]) / every if every else None,
            selections_per_minute=pace,
            bits_per_minute=None if pace is None else pace * bits_of(accuracy or 0.0, self.choices),
            rest_minutes=minutes,
            false_selections=counts["false"],
            false_selections_per_minute=counts["false"] / minutes if minutes else None,
        )
