"""A simulated wearer and amplifier in place of LSL, which note what really happened."""

import bisect
import functools

import numpy as np

from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.lsl.discovery import Found
from tests.support.models import CHANNELS, held

RATE, CHUNK = 1000, 25
_SEARCH_S = 0.2


class Amplifier:
    """It is also the engine's discovery."""

    def __init__(self, clock):
        self._clock, self._start = clock, clock.now
        self.gestures = [(-np.inf, "rest")]
        """Since when the wearer has done what."""
        self.inlets, self._sent = [], 0
        self.uid = 0
        self.mend()
        clock.call_later(CHUNK / RATE, self._send)

    def mend(self):
        self.is_there, self.is_silent, self.held_until, self.spoil = True, False, 0.0, None
        self.offset_s = getattr(self, "offset_s", 0.0)

    def do(self, gesture):
        self.gestures.append((self._clock.now, gesture))

    def done_between(self, start, stop):
        first, last = (
            bisect.bisect_right(self.gestures, at, key=lambda each: each[0]) for at in (start, stop)
        )
        return {gesture for _, gesture in self.gestures[first - 1 : last]}

    def vanish(self):
        self.is_there, self.uid = False, self.uid + 1

    def early(self):
        return None

    def since(self, _):
        self._clock.sleep(_SEARCH_S)
        about = {"name": "arm", "type": "EMG", "source_id": "1", "host": "here", "uid": str(self.uid)}
        return [Found({**about, "channels": 8, "rate": RATE, "format": "float32"}, None)] * self.is_there

    def _send(self):
        indices = self._sent + np.arange(CHUNK)
        times, self._sent = self._start + (indices + 1) / RATE, self._sent + CHUNK
        self._clock.call_later(times[-1] + CHUNK / RATE - self._clock.now, self._send)
        samples = held(self.gestures[-1][1]).take(indices, axis=0, mode="wrap")
        if self.spoil:
            self.spoil(samples)
        if self.inlets and not self.is_silent:
            self.inlets[-1].waiting.append((samples, times + self.offset_s, times))

    def inlet_class(self, is_stalled):
        return functools.partial(Inlet, self, self._clock, is_stalled)


class Inlet:
    rate_hz, channels, playback_speed = RATE, len(CHANNELS), 1.0

    def __init__(self, amplifier, clock, is_stalled, found, _allocate):
        self._amplifier, self._clock, self._is_stalled, self.found = amplifier, clock, is_stalled, found
        self.waiting = []
        self.times = []
        """When each sample that was pulled was really measured."""

    def metadata(self, field):
        return {"label": list(CHANNELS), "unit": ["microvolts"] * self.channels}.get(
            field, [""] * self.channels
        )

    def open(self):
        self._amplifier.inlets.append(self)

    def correction(self, _):
        return 0.0

    def pull(self, timeout_s):
        amplifier, clock = self._amplifier, self._clock
        end = clock.now + timeout_s
        while self._is_stalled() or (
            clock.now < end and (not self.waiting or clock.now < amplifier.held_until)
        ):
            clock.sleep(0.001 + (-(clock.now - 1000) - 1e-9) % (CHUNK / RATE))
        if str(amplifier.uid) != self.found.summary["uid"]:
            raise StreamError("The stream was lost.")
        if not self.waiting or clock.now < amplifier.held_until:
            return np.empty((0, self.channels), np.float32), np.empty(0)
        samples, stamps, times = map(np.concatenate, zip(*self.waiting, strict=True))
        self.waiting = []
        self.times += times.tolist()
        return samples, stamps
