"""A simulated amplifier on LSL, whose wearer does what the service's cues say, and attends to its stimuli."""

import bisect
import math
import threading
from collections import deque
from collections.abc import Sequence

import numpy as np

from nervelane.pipelines.channels.montage import looks_like_eeg
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.discovery import Discovery, Selector
from nervelane.pipelines.lsl.markers import MarkerFeed
from nervelane.pipelines.lsl.player import (
    CHUNK_S,
    CUES_SUFFIX,
    CUES_TYPE,
    STIMULI_SUFFIX,
    STIMULI_TYPE,
    open_signal_outlet,
)
from nervelane.pipelines.simulation.amplifier import Amplifier
from nervelane.pipelines.simulation.attention import Attention
from nervelane.pipelines.simulation.eeg import SimulatedEeg

_REMEMBERED = 256


class Wearer:
    """Without a cue, it goes through its own gestures, with rest before each."""

    def __init__(self, amplifier: Amplifier, name: str, asides: Sequence[str] = ()) -> None:
        """`asides` are other things that it does after its gestures."""
        self._amplifier, self._name, self._asides = amplifier, name, asides
        kind = "EEG" if looks_like_eeg(amplifier.channels) else "EMG"
        self._outlet = open_signal_outlet(name, kind, amplifier.channels, amplifier.rate_hz, "float32", "uV")
        self.stop = threading.Event()
        self.stimuli: MarkerFeed | None = None
        """What the wearer of a cap sees."""
        self._changes: deque[tuple[float, str]] = deque([(-math.inf, "")], _REMEMBERED)

    def doing(self, time: float) -> tuple[float, str]:
        """Since when the wearer had been doing what, at a recent `time` on the LSL clock."""
        changes = list(self._changes)
        return changes[max(bisect.bisect_right(changes, time, key=lambda change: change[0]) - 1, 0)]

    def wait_for_consumer(self) -> None:
        """Return when someone has subscribed, or `stop` is set."""
        while not self._outlet.wait_for_consumers(0.1) and not self.stop.is_set():
            pass

    def play(self) -> None:
        """Send the signal on schedule, until `stop` is set."""
        amplifier, rate_hz = self._amplifier, self._amplifier.rate_hz
        rest, *gestures = amplifier.classes
        routine = [label for gesture in (*gestures, *self._asides) for label in (rest, gesture)] or [rest]
        discovery, attention = Discovery(), Attention()
        cues = MarkerFeed(Selector(name=self._name + CUES_SUFFIX, type=CUES_TYPE), discovery, self.stop)
        head = amplifier if isinstance(amplifier, SimulatedEeg) else None
        if head is not None:
            shown = Selector(name=self._name + STIMULI_SUFFIX, type=STIMULI_TYPE)
            self.stimuli = MarkerFeed(shown, discovery, self.stop)
        chunk, sent, cue = math.ceil(CHUNK_S * rate_hz), 0, ""
        start = free_since = library.now()
        while True:
            stamps = start + (sent + np.arange(1, chunk + 1)) / rate_hz
            if self.stop.wait(stamps[-1] - library.now()):
                return
            if heard := cues.take():
                cue, free_since = heard[-1][1], stamps[0]
            if cues.problem:
                cue = ""
            for time, text in self.stimuli.take() if self.stimuli else ():
                if attention.hear(time, text, cue) and head is not None:
                    head.evoke(max(round((stamps[0] - time) * rate_hz), -round(rate_hz)))
            if self.stimuli and self.stimuli.problem:
                attention = Attention()
            own = routine[int(max(stamps[0] - free_since, 0) / amplifier.trial_s) % len(routine)]
            label = cue or attention.doing(stamps[0]) or own
            if label != self._changes[-1][1]:
                self._changes.append((stamps[0], label))
            self._outlet.push_chunk(amplifier.render(label, chunk), stamps.tolist())
            sent += chunk
