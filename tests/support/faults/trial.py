"""Seeded faults in the middle of gestures, and the promises that every message must keep through them."""

import functools
import random
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from nervelane.pipelines import Policy, train
from nervelane.pipelines.journal.replay import replay
from tests.support.faults.world import World
from tests.support.models import emg, recipe

GESTURES = ("fist", "open", "flexion", "extension")
POLICIES = (
    Policy(),
    Policy(vote=3),
    Policy(vote=1, threshold=0.8),
    Policy(dwell_ms=100),
    Policy(ramp_ms=200),
)

OLDEST_S = 0.32
"""A chunk may be its period and the deadline late. Its decision then holds as long again, and a hop."""
LONG_S = 0.7
"""A loss of signal for so long is an interruption, whatever its kind."""
REMEMBERED_S = 0.5
"""A window, with the hops of a vote or a rest that end in it."""


@functools.cache
def models():
    return [
        train(recipe(speed={}, hop_ms=hop_ms), [emg(seed)], backend="cpu")
        for seed, hop_ms in enumerate((50, 25))
    ]


class Trial:
    """It judges by what the wearer, the user and the amplifier really did."""

    def __init__(self, seed, folder):
        self._random, self.world = random.Random(seed), World(folder, models(), self._judge)
        self.counts, self.broken = Counter(), []
        self._is_armed, self._is_asleep, self._kind = True, False, "start"
        self._interruptions, self._sent_at = [self.world.clock.now], None

    def run(self, faults):
        with self.world.running():
            for _ in range(faults):
                self._one_fault()
        for path in self.world.recordings:
            if path.exists() and (found := replay(path, "cpu")):
                self.counts["hops replayed"] += found.hops
                self.broken += [("replay", "any", each) for each in found.differences[:1]]

    def _one_fault(self):
        world, chance = self.world, self._random
        self._command()
        self._kind = chance.choice(list(FAULTS))
        self.counts[self._kind] += 1
        seconds = chance.choice((0.03, 0.12, 0.25, 0.8)) * chance.uniform(0.7, 1.5)
        for _ in range(chance.choice((0, 0, 1, 2, 4))):
            world.clock.call_later(chance.uniform(0, seconds + 0.3), lambda: chance.choice(ACTIONS)(self))
        if chance.random() < 0.5:
            world.clock.call_later(
                chance.uniform(0, seconds), lambda: world.amplifier.do(chance.choice(("rest", *GESTURES)))
            )
        FAULTS[self._kind](self, seconds)
        world.clock.run(seconds)
        world.amplifier.mend()
        if world.engine is None:
            world.start_engine()
        world.clock.run(0.8)  # The wearer holds on, to see whether a command resumes.

    def _command(self):
        """Safety that came of never commanding would be none."""
        world, gesture = self.world, self._random.choice(GESTURES)
        self.arm(True)
        self.sleep(False)
        for _ in range(8):
            for doing, seconds in (("rest", 0.55), (gesture, 0.35)):
                world.amplifier.do(doing)
                world.clock.run(seconds)
            if world.watchdog.latest["label"] == gesture:
                return world.clock.run(self._random.uniform(0, 0.05))
        return self.broken.append(("recovery", self._kind, world.watchdog.latest))

    def interrupt(self, seconds=LONG_S):
        """From its end on, no command may come before the wearer has been at rest since its start."""
        if seconds >= LONG_S:
            began = self.world.clock.now
            self.world.clock.call_later(
                seconds * (seconds > LONG_S), lambda: self._interruptions.append(began)
            )

    def arm(self, is_armed):
        if is_armed and not self._is_armed:
            self._interruptions.append(self.world.clock.now)
        self._is_armed = is_armed
        self.world.arm(is_armed)

    def sleep(self, is_asleep):
        if self._is_asleep and not is_asleep:
            self._interruptions.append(self.world.clock.now)
        self._is_asleep = is_asleep
        self.world.set_asleep(is_asleep)

    def _judge(self, message, inlet):
        now, wearer = self.world.clock.now, self.world.amplifier
        kept = {"heartbeat": self._sent_at is None or now - self._sent_at <= 0.1}
        self._sent_at = now
        self.counts["messages"] += 1
        if message["label"] != "rest" or any(message["controls"].values()):
            self.counts["commands"] += 1
            measured_at = inlet.times[message["sample"]]
            done = wearer.done_between(measured_at - REMEMBERED_S, measured_at)
            kept |= {
                "active": message["state"] == "active",
                "armed": self._is_armed,
                "awake": not self._is_asleep,
                "fresh": now - measured_at <= OLDEST_S,
                # Two gestures in one window may look like a third, whatever the service does.
                "meant": message["label"] in done or len(done - {"rest"}) > 1,
                "rested": "rest" in wearer.done_between(max(self._interruptions) - REMEMBERED_S, now),
            }
        self.broken += [
            (promise, self._kind, dict(message)) for promise, is_kept in kept.items() if not is_kept
        ]


def _silence(trial, seconds):
    trial.world.amplifier.is_silent = True
    trial.interrupt(seconds)


def _backlog(trial, seconds):
    trial.world.amplifier.held_until = trial.world.clock.now + seconds
    trial.interrupt(seconds)


def _vanish(trial, seconds):
    trial.world.amplifier.vanish()
    trial.world.clock.call_later(0.05, trial.interrupt)


def _jump(trial, seconds):
    trial.world.amplifier.offset_s += trial._random.choice((-1, 1)) * seconds * trial._random.choice((1, 100))


def _spoiling(value):
    def spoil(trial, seconds):
        channel = trial._random.randrange(8)
        trial.world.amplifier.spoil = lambda samples: samples.__setitem__((slice(None), channel), value)
        trial.interrupt(seconds)

    return spoil


def _stall(trial, seconds):
    trial.world.stall_engine(seconds)
    trial.interrupt(seconds)


def _kill(trial, seconds):
    trial.world.kill_engine()
    trial.interrupt()


def _hold(name):
    return lambda trial, seconds: setattr(
        getattr(trial.world, name), "held_until", trial.world.clock.now + seconds
    )


FAULTS = {
    "samples lost": _silence,
    "samples held back": _backlog,
    "outlet closed": _vanish,
    "clock jumps": _jump,
    "channel flat": _spoiling(0),
    "channel NaN": _spoiling(np.nan),
    "channel at its rail": _spoiling(30_000),
    "engine stalled": _stall,
    "engine killed": _kill,
    "reports held back": _hold("events"),
    "commands held back": _hold("commands"),
}
ACTIONS = (
    lambda trial: trial.arm(not trial._is_armed),
    lambda trial: (trial.arm(False), trial.arm(True)),
    lambda trial: trial.sleep(not trial._is_asleep),
    lambda trial: (trial.sleep(True), trial.sleep(False)),
    lambda trial: trial.world.edit(trial._random.choice(POLICIES)),
    lambda trial: trial.world.swap(trial._random.choice(trial.world.files)),
)


def tried(seed, faults):
    """The counts, and each broken promise with its fault and its message."""
    with tempfile.TemporaryDirectory() as folder:
        (trial := Trial(seed, Path(folder))).run(faults)
    return trial.counts, trial.broken
