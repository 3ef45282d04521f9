"""Simulated time, in which code that would block runs in turns."""

import heapq
import itertools
from types import SimpleNamespace

import greenlet


class Clock:
    def __init__(self):
        self.now, self._due, self._order = 1000.0, [], itertools.count()

    def call_later(self, delay_s, callback):
        timer = SimpleNamespace(callback=callback)
        timer.cancel = lambda: setattr(timer, "callback", None)
        heapq.heappush(self._due, (self.now + max(delay_s, 0), next(self._order), timer))
        return timer

    def spawn(self, work):
        """In place of a thread."""
        self.call_later(0, greenlet.greenlet(work).switch)

    def sleep(self, seconds):
        """From spawned work."""
        own = greenlet.getcurrent()
        self.call_later(seconds, own.switch)
        own.parent.switch()

    def run(self, seconds):
        end = self.now + seconds
        while self._due and self._due[0][0] <= end:
            self.now, _, timer = heapq.heappop(self._due)
            if timer.callback:
                timer.callback()
        self.now = end


class Pipe:
    """Lines in order, each after a short delay, and none while it is held."""

    def __init__(self, clock, deliver):
        self._clock, self._deliver, self._last = clock, deliver, 0.0
        self.held_until, self.is_open = 0.0, True

    def write(self, line):
        self._last = max(self._clock.now + 0.0005, self.held_until, self._last + 1e-6)
        self._clock.call_later(self._last - self._clock.now, lambda: self.is_open and self._deliver(line))
