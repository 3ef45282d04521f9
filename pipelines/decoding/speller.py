"""Which symbol a user attends to, from the flashes so far."""

import bisect
import copy
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.stimulus_markers import MOST_SYMBOLS, Told
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.models.weighing import MOST_NATS, Response

PAUSE_S = 1.0
"""The time that a user needs to turn to the next choice."""

_NOBODY = 0.5
"""The chance, before any flash, that the user attends to no symbol."""
_CHANGE = 0.02
"""Times the error rate: the chance at each flash that the user has turned elsewhere. Old evidence fades."""
_STRENGTHS = np.array([0.7, 1.0, 1.4, 2.0])
_USUAL_CHANCES = np.array([0.25, 0.4, 0.25, 0.1])
"""That today's response is so many times as strong as the calibration's, which had few flashes to go by."""
_FORGOTTEN = 0.05
"""With each trial, of what has been learned of that."""
_FIRST_FLASHES, _MOST_FLASHES = 50, 1000
"""How many flashes the calibration's baseline is worth, and over how many today's is followed."""
_MOST_DEVIATIONS = 3.0
_LEAST_FLASHES = 2
_MOST_BOUNDS = 64
_ARRAYS = ("strengths", "odds")


class Outcome(NamedTuple):
    """Of one flash."""

    selection: str | None
    reason: Reason | None


class Speller:
    """Bayes' rule over the symbols and nobody, and over the strength of the response.

    A flash belongs to the trial in which it was shown. Where no marker has begun a trial, one begins a pause
    after each selection.
    """

    def __init__(self) -> None:
        self.bounds: list[list[Any]] = []
        """The sample and the word of the latest markers that begin, spoil or end a trial."""
        self.trial: int | None = None
        """The start of the one that the evidence is of."""
        self.is_done = False
        self.since = 0
        """Flashes before this sample count for nothing."""
        self.symbols_before = 0
        self.flashes: dict[str, int] = {}
        """How often each symbol has flashed."""
        self.odds = np.ones((len(_STRENGTHS), 0))
        """(strengths, symbols): the likelihood of each of those, over that of nobody."""
        self.start_over()

    def start_over(self) -> None:
        """Forget what was learned of the responses, as for another model."""
        self.strengths, self.flashes, self.odds = _USUAL_CHANCES, {}, self.odds[:, :0]
        self.baseline, self.variance, self.seen = 0.0, 1.0, _FIRST_FLASHES

    def mark(self, sample: int, marker: Told) -> None:
        """Note any marker but a flash. Of two at one sample, the later to arrive comes later."""
        bisect.insort(self.bounds, [sample, marker.word], key=lambda bound: bound[0])
        del self.bounds[:-_MOST_BOUNDS]

    def clear(self, since: int) -> None:
        """Make the next selection rest on the flashes from this sample on alone."""
        self.symbols_before = len(self.flashes) or self.symbols_before
        self.odds, self.flashes, self.since = self.odds[:, :0], {}, max(since, self.since)

    def flash(
        self, onset: int, now: int, symbols: list[str], response: Response, error_rate: float, pause: int = 0
    ) -> Outcome:
        """Add the flash at sample `onset`, whose window ends with sample `now`."""
        if (reason := self._place(onset, now)) is not None:
            return Outcome(None, reason)
        for symbol in symbols:
            if symbol in self.flashes or len(self.flashes) < MOST_SYMBOLS:
                self.flashes[symbol] = self.flashes.get(symbol, 0) + 1
        if not self.flashes:
            return Outcome(None, "gathering")
        if new := len(self.flashes) - self.odds.shape[1]:
            self.odds = np.c_[self.odds, np.ones((len(_STRENGTHS), new))]
        shown = set(symbols)
        self._add(np.array([symbol in shown for symbol in self.flashes]), response, _CHANGE * error_rate)
        chances = self._chances().sum(axis=0)
        best = list(self.flashes)[chances.argmax()]
        if self.flashes[best] < _LEAST_FLASHES or chances.max() < 1 - error_rate:
            return Outcome(None, "gathering")
        self.is_done = self.trial is not None
        self._conclude(0 if self.is_done else now + pause)
        return Outcome(best, None)

    def progress(self, error_rate: float) -> dict[str, float]:
        """How far each symbol has come, in log odds, from 0 at the start to 1 at its selection."""
        first, last = _logit(np.array([(1 - _NOBODY) / self._count(), 1 - error_rate]))
        shares = (_logit(self._chances().sum(axis=0)) - first) / (last - first)
        return dict(zip(self.flashes, shares.clip(0, 1).round(3).tolist(), strict=True))

    def snapshot(self) -> dict[str, Any]:
        """All that later selections depend on, as JSON values."""
        return copy.deepcopy(vars(self)) | {name: getattr(self, name).tolist() for name in _ARRAYS}

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Go on from a snapshot."""
        for name in vars(self):
            setattr(self, name, np.array(snapshot[name], float) if name in _ARRAYS else snapshot[name])

    def _add(self, is_lit: NDArray[np.bool_], response: Response, change: float) -> None:
        sizes, deviation = response.expected * _STRENGTHS, math.sqrt(max(self.variance, 1.0))
        size = response.size - self.baseline
        size = min(max(size, -_MOST_DEVIATIONS * deviation), sizes[-1] + _MOST_DEVIATIONS * deviation)
        nats = (sizes * (size - sizes / 2) / deviation**2).clip(-MOST_NATS, MOST_NATS)
        self.odds[:, is_lit] *= np.exp(response.worth * nats)[:, None]
        # What is left of the flash without its likely response shows today's baseline and spread.
        lit = self._chances()[:, is_lit].sum(axis=1)
        if lit.sum() < 0.5 and size < _MOST_DEVIATIONS * deviation:
            left, self.seen = size - float(lit @ sizes), min(self.seen + 1, _MOST_FLASHES)
            self.baseline += left / self.seen
            self.variance += (left**2 - self.variance) / self.seen
        anew = change * self._totals()[:, None]
        self.odds = (self.odds + anew) / (1 + anew)

    def _conclude(self, since: int) -> None:
        """What the trial has shown of the response's strength goes on to the next."""
        if self.flashes:
            found = self.strengths * self._totals()
            self.strengths = (1 - _FORGOTTEN) * found / found.sum() + _FORGOTTEN * _USUAL_CHANCES
        self.clear(since)

    def _place(self, onset: int, now: int) -> Reason | None:
        """Find the flash's trial. Returns why it counts for nothing."""
        start, is_over, spoilt = None, False, None
        for sample, word in self.bounds:
            if sample > now or (sample > onset and word != "spoil"):
                break
            if word == "trial":
                start, is_over, spoilt = sample, False, None
            elif word == "end":
                is_over = True
            elif not is_over:
                spoilt = sample
        if start is None and not is_over:
            start = self.trial  # Any marker of it has left the list.
        if start != self.trial:
            self.trial, self.is_done = start, False
            self._conclude(0)
        if spoilt is not None and spoilt >= self.since:
            self.clear(spoilt + 1)
        if is_over:
            self._conclude(0)
            return "no_cue"
        if spoilt is not None and (start is not None or onset <= spoilt):
            return "spoiled"
        return "repeat" if self.is_done else "gathering" if onset < self.since else None

    def _count(self) -> int:
        """Early in a trial, most symbols have yet to flash."""
        return max(len(self.flashes), self.symbols_before, 2)

    def _totals(self) -> NDArray[np.float64]:
        """(strengths,): the likelihood of the flashes so far, over that of nobody."""
        unseen = self._count() - len(self.flashes)
        return np.asarray(_NOBODY + (1 - _NOBODY) * (self.odds.sum(axis=1) + unseen) / self._count())

    def _chances(self) -> NDArray[np.float64]:
        """(strengths, symbols)"""
        each = (1 - _NOBODY) / self._count() / (self.strengths @ self._totals())
        return np.asarray(self.odds * (each * self.strengths)[:, None])


def _logit(chances: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.log(np.maximum(chances, 1e-300) / np.maximum(1 - chances, 1e-15))
