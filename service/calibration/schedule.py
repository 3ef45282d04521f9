"""Which cue stands when, and which are kept. It only follows the times that it is told."""

import math
import random
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from nervelane.pipelines.training.background import EVERYDAY
from nervelane.pipelines.training.targets import level_label
from nervelane.service.calibration.plan import LEAST_TRIAL_S, MOST_CUES, CalibrationPlan
from nervelane.service.common.errors import ConflictError, NotFoundError, TooManyError

SILENCE_S = 1.0
"""A shorter hitch loses no samples, since LSL buffers them."""
_EVERYDAY_CUE_S = 15
_SUGGESTIONS = (
    "Type, on a keyboard or on the table",
    "Pick things up, and put them down somewhere else",
    "Use your phone",
    "Walk about, and let your arms swing",
    "Write or draw",
    "Talk with your hands, scratch your head, and straighten your clothes",
)


@dataclass
class Cue:
    """One gesture or rest. Times are on the LSL clock, and None while the schedule waits for the signal."""

    cue: int
    label: str
    repetition: int
    start: float | None = None
    stop: float | None = None
    state: Literal["planned", "showing", "kept", "discarded"] = "planned"
    problem: str | None = None
    """Why it was discarded, or what was wrong with the signal."""
    suggestion: str | None = None
    """For everyday activity, something to do."""
    position: str | None = None
    """How to hold the arm."""
    effort: str | None = None
    """How hard to make the gesture."""
    level: float | None = None
    """Of a target to follow, as a share of the full effort."""


class CueFollower(Protocol):
    """Hears what a schedule decides."""

    def show(self, label: str, time: float) -> None:
        """The wearer is to do this from `time` on. An empty label means whatever they like."""

    def keep(self, cue: Cue) -> None:
        """A cue is over, and its signal gets its label."""

    def discard(self, cue: Cue) -> None:
        """A cue that was kept loses its label."""


class Schedule:
    """Cues keep their numbers. A repetition that is done again is a new cue at the end."""

    def __init__(self, plan: CalibrationPlan, now: float, follower: CueFollower) -> None:
        self._plan, self._follower = plan, follower
        self.cues: list[Cue] = []
        self._signal_at = now
        self._is_paused = False
        if plan.markers is None:
            for repetition in range(plan.repetitions):
                places = range(len(plan.gestures or ()))
                for place in random.sample(places, len(places)) if plan.order == "random" else places:
                    self._add_gesture(place, repetition)
            parts = math.ceil((plan.everyday_s or 0) / max(_EVERYDAY_CUE_S, 4 * plan.reaction_s))
            self._lengths = {plan.rest: plan.rest_s, EVERYDAY: (plan.everyday_s or 0) / max(parts, 1)}
            for part in range(parts):
                suggestion = _SUGGESTIONS[part % len(_SUGGESTIONS)]
                self._add(Cue(0, EVERYDAY, part, suggestion=suggestion))
            self._set_times(now)

    @property
    def state(self) -> Literal["cueing", "waiting", "review"]:
        """It waits while there is no signal, and is in review when no cue is left."""
        if self._plan.markers is None and not self._to_come:
            return "review"
        return "waiting" if self._is_paused else "cueing"

    @property
    def showing(self) -> Cue | None:
        """The cue that stands."""
        return next((cue for cue in self._to_come if cue.state == "showing"), None)

    def advance(self, now: float, *, has_signal: bool) -> None:
        """Go on to `now`."""
        if has_signal:
            self._signal_at = now
            if self._is_paused:
                self._is_paused = False
                self._set_times(now)
        elif now - self._signal_at > SILENCE_S and not self._is_paused:
            self._pause(now)
        for cue in self._to_come:
            if cue.start is None or cue.stop is None or now < cue.start:
                break
            if cue.state == "planned":
                cue.state = "showing"
                self._follower.show(cue.label, cue.start)
            if now >= cue.stop:
                self._end(cue)
                if not self._to_come:
                    self._follower.show("", cue.stop)

    def hear(self, label: str, time: float) -> None:
        """Take one of the user's own markers. It ends the cue that stands, and may be the next."""
        plan, last = self._plan, self.cues[-1] if self.cues else None
        if last and last.start is not None and last.stop is not None:
            time = max(time, last.start if last.state == "showing" else last.stop)
            if last.state == "showing":
                last.stop = min(last.stop, time)
                self._end(last)
        is_cue = label and (plan.gestures is None or label in (plan.rest, EVERYDAY, *plan.gestures))
        if is_cue and not self._is_paused and len(self.cues) < MOST_CUES:
            repetition = sum(cue.label == label and cue.state == "kept" for cue in self.cues)
            self.cues.append(Cue(len(self.cues), label, repetition, time, time + plan.hold_s, "showing"))
        self._follower.show(label if is_cue else "", time)

    def redo(self, number: int, now: float) -> None:
        """Discard a cue. A gesture of the service's own schedule comes again at the end."""
        if number >= len(self.cues):
            raise NotFoundError(f"There is no cue {number}. There are {len(self.cues)}, counted from 0.")
        if (cue := self.cues[number]).state not in ("showing", "kept"):
            raise ConflictError(f"Cue {number} is {cue.state}, so there is nothing to do again.")
        if self._plan.markers is None and len(self.cues) + 2 > MOST_CUES:
            raise TooManyError(f"A calibration has at most {MOST_CUES} cues. Finish it, and start another.")
        if cue.state == "showing":
            self._follower.show(self._plan.rest, now)
        self._discard(cue, "It was taken back.")
        self._set_times(now)

    def close(self, now: float) -> None:
        """No more will come. A cue that is cut short keeps its label only if it is the user's own marker."""
        if self._plan.markers is not None:
            self.hear("", now)
        elif self._to_come:
            for cue in self._to_come:
                cue.state, cue.problem = "discarded", "The calibration ended first."
            self._follower.show("", now)

    @property
    def _to_come(self) -> list[Cue]:
        return [cue for cue in self.cues if cue.state in ("planned", "showing")]

    def _add_gesture(self, place: int, repetition: int) -> None:
        plan, gesture = self._plan, (self._plan.gestures or ())[place]
        position = plan.positions[repetition % len(plan.positions)] if plan.positions else None
        # Each round of the positions begins with another effort, so that the two don't go together.
        turn = repetition + (repetition // len(plan.positions) if plan.positions else 0)
        effort = plan.efforts[turn % len(plan.efforts)] if plan.efforts else None
        self._add(Cue(0, plan.rest, repetition, position=position))
        for level in plan.levels or (None,):
            label = gesture if level is None else level_label(gesture, level)
            self._add(Cue(0, label, repetition, position=position, effort=effort, level=level))

    def _add(self, cue: Cue) -> None:
        cue.cue = len(self.cues)
        self.cues.append(cue)

    def _set_times(self, now: float) -> None:
        plan, cues = self._plan, self._to_come
        if not cues or self._is_paused:
            return
        time = now + plan.lead_s
        if cues[0].start is None:
            self._follower.show(plan.rest, now)
        for cue in cues:
            if cue.stop is None:
                cue.start, cue.stop = time, time + self._lengths.get(cue.label, plan.hold_s)
            time = cue.stop

    def _end(self, cue: Cue) -> None:
        assert cue.start is not None and cue.stop is not None
        if cue.stop - cue.start < self._plan.reaction_s + LEAST_TRIAL_S - 1e-6:
            cue.state, cue.problem = "discarded", "The next marker came too soon."
        else:
            cue.state = "kept"
            self._follower.keep(cue)

    def _discard(self, cue: Cue, why: str) -> None:
        was_kept, cue.state, cue.problem = cue.state == "kept", "discarded", why
        if was_kept:
            self._follower.discard(cue)
        if self._plan.markers is None and cue.label != self._plan.rest and len(self.cues) + 2 <= MOST_CUES:
            if cue.label != EVERYDAY:
                self._add(Cue(0, self._plan.rest, cue.repetition, position=cue.position))
            self._add(replace(cue, start=None, stop=None, state="planned", problem=None))

    def _pause(self, now: float) -> None:
        self._is_paused = True
        for cue in list(self.cues):
            if cue.state == "planned":
                cue.start = cue.stop = None
            elif cue.state != "discarded" and cue.stop is not None and cue.stop > self._signal_at:
                self._discard(cue, "The signal was lost.")
        self._follower.show("", now)
