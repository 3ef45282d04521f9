"""One thread that makes the rounds of a crowded engine's connections, in place of their own threads.

A thread for each pipeline is the quickest way for a few. For many, waking those threads, handing the GIL
around and waiting for the GPU cost several times what the hops do. So this one launches every hop that is
due, reads each when it is done, and sends their reports together.
"""

import threading
import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

Steps: TypeAlias = Iterator[Callable[[], bool] | None]
"""A chunk's way, with pauses. At each it may give a test of whether it can go on without waiting."""

_Clock: TypeAlias = Callable[[], float]

MOST_ALONE = 8
"""Up to so many pipelines keep their own threads."""
_ROUND_S, _BUSY_PAUSE_S = 0.001, 0.00015
_PATIENCE_S = 0.05
"""A connection without a chunk, or with a hop that doesn't end, goes back to its thread after this."""
_MOST_STEP_S, _STEPS_AVERAGED = 0.0005, 32
"""In processor time, and for each step. A backlog or a wait for the GIL must not drive guests out: their own
threads would add to the load, and drive out the rest."""
_STAY_OUT_S = 5.0


class Gathering(Protocol):
    """Where the reports go."""

    def gather(self) -> None:
        """Keep the calling thread's back."""

    def flush(self) -> None:
        """Send them."""


@dataclass(slots=True, eq=False)
class _Guest:
    poll: Callable[[], Steps | None]
    may_stay: Callable[[], bool]
    moved_at: float
    has_left: threading.Event = field(default_factory=threading.Event)
    errors: list[Exception] = field(default_factory=list)
    steps: Steps | None = None
    """Those that remain of its chunk."""
    can_go_on: Callable[[], bool] | None = None
    step_s: float = 0.0
    """The running mean of the time that a step takes of the thread."""


class Rounds:
    """Whatever is unusual goes back to the connection's own thread, so that it holds up no other."""

    def __init__(
        self, reports: Gathering, clock: _Clock = time.perf_counter, work_clock: _Clock = time.thread_time
    ) -> None:
        self._reports, self._clock, self._work_clock = reports, clock, work_clock
        self.pipelines = 0
        """How many the engine has."""
        self._guests: list[_Guest] = []
        self._has_guests = threading.Event()
        self._out_until: weakref.WeakKeyDictionary[object, float] = weakref.WeakKeyDictionary()
        self._unstarted = threading.Semaphore(1)

    @property
    def is_crowded(self) -> bool:
        """Whether connections should be hosted."""
        return self.pipelines > MOST_ALONE

    def host(self, owner: object, poll: Callable[[], Steps | None], may_stay: Callable[[], bool]) -> None:
        """Take a connection's chunks from `poll` while the caller waits.

        It returns between two chunks, and raises what taking one has raised.
        """
        if not may_stay() or self._clock() < self._out_until.get(owner, 0):
            return
        self._guests.append(guest := _Guest(poll, may_stay, self._clock()))
        self._has_guests.set()
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._run, name="rounds", daemon=True).start()
        guest.has_left.wait()
        if guest.errors:
            raise guest.errors.pop()  # Kept in any name, it would hold the lost inlet in a cycle.
        for _ in guest.steps or ():
            pass
        if guest.step_s > _MOST_STEP_S:
            self._out_until[owner] = self._clock() + _STAY_OUT_S

    def _run(self) -> None:
        self._reports.gather()
        while self._has_guests.wait():
            self._has_guests.clear()
            busy, due = list[_Guest](), 0.0
            while self._guests:
                if (now := self._clock()) >= due:
                    due = now + _ROUND_S
                    busy += [each for each in self._guests[:] if each.steps is None and self._poll(each, now)]
                # Reports go out before the work that follows them.
                for _ in range(2):
                    busy = [each for each in busy if self._go_on(each, now)]
                    self._reports.flush()
                time.sleep(_BUSY_PAUSE_S if busy else max(due - self._clock(), 0))

    def _poll(self, guest: _Guest, now: float) -> bool:
        """Begin the guest's next chunk, if it has one. Returns whether any of that remains."""
        try:
            if guest.step_s > _MOST_STEP_S or not self.is_crowded or not guest.may_stay():
                return self._send_back(guest)
            if (steps := guest.poll()) is None:
                return now - guest.moved_at > _PATIENCE_S and self._send_back(guest)
        except Exception as error:
            return self._send_back(guest, error)
        guest.steps, guest.can_go_on = steps, None
        return self._go_on(guest, now)

    def _go_on(self, guest: _Guest, now: float) -> bool:
        """Take a step, unless that would wait. Returns whether any remain."""
        assert guest.steps is not None
        if guest.can_go_on is not None and not guest.can_go_on():
            return now - guest.moved_at <= _PATIENCE_S or self._send_back(guest)
        start = self._work_clock()
        try:
            guest.can_go_on = next(guest.steps)
        except StopIteration:
            guest.steps = None
        except Exception as error:
            return self._send_back(guest, error)
        # One long step says little: a collection may have fallen on it.
        guest.step_s += (min(self._work_clock() - start, 8 * _MOST_STEP_S) - guest.step_s) / _STEPS_AVERAGED
        guest.moved_at = self._clock()
        return guest.steps is not None

    def _send_back(self, guest: _Guest, *errors: Exception) -> bool:
        self._guests.remove(guest)
        guest.errors += errors
        guest.has_left.set()
        return False
