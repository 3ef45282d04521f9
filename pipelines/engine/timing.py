"""Judges, from stamps and arrival times alone, which samples are fresh enough to act on."""

import statistics
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_SAME_BURST_S = 0.002
_LONGEST_PERIOD_S = 1.0
_OLDEST_KEPT_S = 1.0
_FOREIGN_CLOCK_S = 0.5
_MOST_DRIFT = 1e-3
_STEADY_LAG_S = 3.0
_RATE_INTERVAL_S = 1.0
_RATE_TOLERANCE = 0.1
_MOST_RATE_ERROR = 0.15
_FLOOD_SPEED = 4.0
_AFTER_FLOOD_S = 0.1
_FASTEST_START = 100.0


class Verdict(NamedTuple):
    """What to do with a chunk."""

    dropped: int
    """This many leading samples are too old to be worth filtering, or come before a gap."""
    restart: bool
    """Whether the kept samples don't continue the signal before them."""
    stale: int
    """This many leading samples, dropped ones included, must not become commands."""
    after_silence: bool
    """Whether the chunk came after the deadline."""
    lost_s: float = 0.0
    """For how long the signal was away before it, by its arrival or its stamps."""


class StreamTiming:
    """Follows one connection. All times are seconds on this machine's LSL clock.

    Age is measured against the least lag seen between a stamp and its arrival. So a sender whose stamps are
    on another clock still works, and a backlog anywhere between the sender and here still shows.
    """

    def __init__(self, rate_hz: float, deadline_s: float, playback_speed: float = 1.0) -> None:
        self._rate_hz, self._deadline_s, self._due_hz = rate_hz, deadline_s, rate_hz * playback_speed
        self.is_off_rate = False
        """Whether each of the last three seconds brought far too many samples, or each far too few."""
        self.period_s = 0.0
        """The usual time from one burst of samples to the next."""
        self.offset_s = 0.0
        """What to add to a corrected stamp to make it a time on this machine's clock."""
        self.arrived: float | None = None
        """When the latest chunk came."""
        self.gaps = self.jumps = 0
        self._intervals: deque[float] = deque(maxlen=32)
        self._last_stamp = self._least_lag = 0.0
        self._late_since: tuple[float, float] | None = None
        self._surplus_s, self._flooded_until = 0.0, float("-inf")
        self._speed, self._has_speed = 1.0, False
        self._rates: deque[float] = deque(maxlen=3)
        self._counted, self._counted_since = 0, 0.0

    @property
    def allowance_s(self) -> float:
        """How long after a chunk the next one may come."""
        return self.period_s + self._deadline_s

    @property
    def knows_period(self) -> bool:
        """False until a second burst has come."""
        return bool(self._intervals)

    @property
    def measured_rate_hz(self) -> float | None:
        """The rate at which samples really arrive, once it is known."""
        return statistics.median(self._rates) if len(self._rates) == self._rates.maxlen else None

    def warnings(self) -> list[str]:
        """What is odd about the stream's timing."""
        found = []
        if abs(self._least_lag) > _FOREIGN_CLOCK_S:
            found.append(
                f"The stream's timestamps are {abs(self._least_lag):.3g} s off the LSL clock, "
                "so times are taken from the samples' arrival."
            )
        if self.jumps:
            found.append(f"The stream's timestamps jumped back {self.jumps} times.")
        measured = self.measured_rate_hz
        if measured is not None and abs(measured / self._due_hz - 1) > _RATE_TOLERANCE:
            found.append(
                f"Rate alarm: the stream declares {self._rate_hz:g} Hz, but sends {measured:.0f} Hz."
            )
        return found

    def observe(self, stamps: NDArray[np.float64], correction: float, now: float) -> Verdict:
        """Take the raw stamps of a chunk that arrived at `now`. There must be at least one."""
        listed = stamps.tolist()
        count, first, last = len(listed), listed[0], listed[-1]
        if not abs(sum(listed)) < 1e15 * count:  # Not finite: a chunk without a time can't be trusted.
            return Verdict(count, True, count, False)
        lag = now - last - correction
        if self.arrived is None:
            self._least_lag, self._last_stamp = lag, first
            self._counted, self._counted_since = -count, now
        if not self._has_speed:
            self._guess_speed(stamps, last)
        elapsed = now - (now if self.arrived is None else self.arrived)
        after_silence = elapsed > self.allowance_s and self.knows_period
        lost_s = max(elapsed, first - self._last_stamp) - self.period_s
        self.arrived = now

        # The steps are judged before this chunk's interval counts, so that a gap can't excuse itself.
        resume = self._check_steps(stamps, listed)
        self._last_stamp = last
        self._follow_period(elapsed)
        self._follow_lag(lag, elapsed, now, steady=resume is None)
        self._follow_rate(count, elapsed, now)

        dropped, stale = resume or 0, 0
        if dropped:
            lost_s = max(lost_s, listed[dropped] - first)
        fresh_from = now - correction - self._least_lag - self.allowance_s
        if now < self._flooded_until:
            stale = count
        elif first < fresh_from or last < fresh_from:
            stale = _after_last(stamps < fresh_from)
        if stale:
            dropped = max(dropped, _after_last(stamps < fresh_from - _OLDEST_KEPT_S))
        return Verdict(dropped, resume is not None or dropped > 0, max(stale, dropped), after_silence, lost_s)

    def _guess_speed(self, stamps: NDArray[np.float64], last: float) -> None:
        """Until the rate is measured, stamps that lie close together tell of a recording played fast."""
        step_s = last - (float(stamps[-2]) if len(stamps) > 1 else self._last_stamp)
        if step_s > 0:
            self._has_speed = True
            self._speed = min(max(1 / step_s / self._rate_hz, 1.0), _FASTEST_START)
        if not self.knows_period:
            self.period_s = min(len(stamps) / self._rate_hz / self._speed, self._deadline_s)

    def _check_steps(self, stamps: NDArray[np.float64], listed: list[float]) -> int | None:
        """Follow stamps that jump back, and return the index of the sample after the last gap, if any."""
        longest = self.allowance_s + 1 / self._rate_hz
        entry = listed[0] - self._last_stamp
        # The usual chunk, without NumPy, whose calls are slow with cold caches.
        if 0 <= entry <= longest and listed[-1] - listed[0] <= longest and listed == sorted(listed):
            return None
        steps = stamps[1:] - stamps[:-1]
        back = min(entry, steps.min(initial=0.0))
        if back < -self.allowance_s / 2:
            self._least_lag -= back
            # Unstamped bursts overlap by up to their own length, which is no jump.
            self.jumps += back < -self.allowance_s * self._speed and self.knows_period
        if max(entry, steps.max(initial=0.0)) <= longest:
            return None
        self.gaps += self.knows_period
        return _after_last(steps > longest)

    def _follow_period(self, elapsed: float) -> None:
        if elapsed > _SAME_BURST_S or (elapsed > 0 and 0 < self.period_s < 2 * _SAME_BURST_S):
            self._intervals.append(elapsed)
            # The longest intervals are stalls. One that recurs is how this amplifier sends.
            ordered = sorted(self._intervals)
            self.period_s = min(ordered[-1 - (len(ordered) + 5) // 8], _LONGEST_PERIOD_S)

    def _follow_lag(self, lag: float, elapsed: float, now: float, *, steady: bool) -> None:
        self._least_lag = min(lag, self._least_lag + _MOST_DRIFT * elapsed)
        if lag - self._least_lag < self._deadline_s:
            self._late_since = None
        elif self._late_since is None or not steady or abs(lag - self._late_since[1]) > self.allowance_s:
            self._late_since = (now, lag)
        elif now - self._late_since[0] > _STEADY_LAG_S:
            # A backlog drains or grows. A lag that stays the same is a sender's clock that stood still.
            self._least_lag = lag
        self.offset_s = 0.0 if 0 <= self._least_lag <= _FOREIGN_CLOCK_S else self._least_lag

    def _follow_rate(self, count: int, elapsed: float, now: float) -> None:
        # Stamps can't be trusted in a flood: a sender that empties a backlog may stamp it all as new.
        self._surplus_s = (
            max(self._surplus_s - _FLOOD_SPEED * elapsed, 0.0) + count / self._rate_hz / self._speed
        )
        if self._surplus_s > self.allowance_s + self.period_s:
            self._surplus_s, self._flooded_until = 0.0, now + _AFTER_FLOOD_S
        self._counted += count
        if now - self._counted_since >= _RATE_INTERVAL_S:
            self._rates.append(self._counted / (now - self._counted_since))
            self._counted, self._counted_since = 0, now
            self._speed = max(statistics.median_low(self._rates) / self._rate_hz, 1.0)
            least, most = (pick(self._rates) / self._due_hz - 1 for pick in (min, max))
            self.is_off_rate = len(self._rates) == self._rates.maxlen and max(least, -most) > _MOST_RATE_ERROR


def _after_last(flags: NDArray[np.bool_]) -> int:
    """The index after the last true flag, or 0."""
    return int(np.flatnonzero(flags).max(initial=-1)) + 1
