"""A simulated armband: muscles around a forearm, each heard most by the electrodes nearest to it."""

import functools
import zlib

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.decoding.policy import CO_CONTRACTION
from nervelane.pipelines.recipes.joints import AND
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.simulation.amplifier import NAME, Shaper
from nervelane.pipelines.training.background import EVERYDAY
from nervelane.pipelines.training.targets import level_of

# How hard each of six muscles works.
_GESTURES = {
    "rest": (0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    "fist": (0.9, 0.7, 0.3, 0.4, 0.3, 0.7),
    "open": (0.1, 0.1, 0.6, 0.6, 0.9, 0.2),
    "flexion": (1.0, 0.5, 0.1, 0.0, 0.0, 0.2),
    "extension": (0.0, 0.1, 0.3, 1.0, 0.4, 0.0),
}
UNTAUGHT = {"pinch": (0.2, 0.0, 0.9, 0.1, 0.0, 0.8), "point": (0.0, 0.9, 0.0, 0.1, 0.8, 0.0)}
"""Movements that no calibration asks for."""
# A brief gesture works one set of muscles, and then another.
_BRIEF = {
    "snap": ((0.5, 0.1, 0.8, 0.1, 0.0, 0.3), (0.9, 0.2, 0.1, 0.0, 0.7, 1.0)),
    "tap": ((0.1, 0.8, 0.2, 0.1, 0.1, 0.0), (0.0, 0.3, 0.1, 0.7, 0.1, 0.1)),
    "flick": ((0.0, 0.1, 0.2, 0.9, 1.0, 0.1), (0.7, 0.1, 0.0, 0.1, 0.2, 0.1)),
}
_BRIEF_AT_S, _BRIEF_PART_S = 0.8, 0.12
_EVERYDAY_STEP_S = (0.1, 0.6)
_JOINTS = {"grip": ("fist", "open"), "wrist": ("flexion", "extension")}
_MOVE_S = 1.5
_MUSCLES = 6
_FULL_EFFORT_UV = 300.0
_NOISE_UV = 4.0
_MAINS_UV = 3.0
_OFFSET_UV = 2000.0


@functools.lru_cache(256)
def _efforts(label: str) -> tuple[float, ...]:
    """A gesture that the arm doesn't know gets a pattern from its name, so that any can be calibrated."""
    if level := level_of(label):
        return tuple(level[1] * effort for effort in _efforts(level[0]))
    if AND in label:
        return tuple(np.hypot.reduce([_efforts(part.strip()) for part in label.split(AND)]))
    known = (_GESTURES | UNTAUGHT | {CO_CONTRACTION: (1.1,) * _MUSCLES}).get(label.casefold())
    made_up = np.random.default_rng(zlib.crc32(label.encode())).random(_MUSCLES) ** 2
    return known or tuple(made_up / made_up.max())


class SimulatedEmg:
    """See `Amplifier`. The seed changes the noise and the effort, and not the arm."""

    classes: tuple[str, ...] = tuple(_GESTURES)
    trial_s = 2.0
    strength = 1.0
    """How hard the gestures are made."""

    def __init__(self, seed: int = 0, channels: int = 8, rate_hz: float = 1000.0) -> None:
        self.channels = tuple(f"EMG{number}" for number in range(1, channels + 1))
        self.rate_hz = rate_hz
        self._random = np.random.default_rng(seed)
        angles = 2 * np.pi * (np.arange(channels) / channels - np.arange(_MUSCLES)[:, None] / _MUSCLES)
        self._pickup = np.exp(3 * (np.cos(angles) - 1))
        self._offsets = self._random.normal(0, _OFFSET_UV, channels)
        self._firing = Shaper(2, (30.0, min(200.0, 0.4 * rate_hz)), rate_hz, _MUSCLES)
        self._recruitment = Shaper(2, 12.0, rate_hz, _MUSCLES)
        self._wavering = Shaper(1, 0.7, rate_hz, _MUSCLES)
        self._position = 0
        self._label, self._since = "", 0
        self._chores = np.zeros((0, _MUSCLES))

    def render(self, label: str, samples: int) -> NDArray[np.float32]:
        if label != self._label:
            self._label, self._since = label, self._position
        wanted = self.strength * self._wanted(label.casefold(), samples)
        wavering = np.exp(0.15 * self._wavering.noise(self._random, samples))
        return self._fire(self._recruitment(wanted) * wavering)

    def record_forces(self, seconds: float) -> Recording:
        """Two joints push to and fro, alone and together. Their forces, from -1 to 1, are the targets."""
        knots = np.arange(0, seconds + _MOVE_S, _MOVE_S)
        shape = (len(knots), len(_JOINTS))
        levels = self._random.uniform(-1, 1, shape) * (self._random.random(shape) < 0.6)
        times = np.arange(round(seconds * self.rate_hz)) / self.rate_hz
        holds = (knots[:, None] + [0, _MOVE_S / 2]).ravel()
        forces = {name: np.interp(times, holds, np.repeat(levels[:, n], 2)) for n, name in enumerate(_JOINTS)}
        effort = sum(
            np.outer(np.maximum(sign * forces[name], 0), _GESTURES[gesture])
            for name, pair in _JOINTS.items()
            for sign, gesture in zip((1, -1), pair, strict=True)
        )
        signal = self._fire(np.asarray(effort))
        return Recording.from_array(signal, self.rate_hz, channels=self.channels, name=NAME, targets=forces)

    def _wanted(self, label: str, samples: int) -> NDArray[np.float64]:
        """(samples, muscles)"""
        if label in _BRIEF:
            time_s = (self._position - self._since + np.arange(samples)) / self.rate_hz
            part = np.floor((time_s - _BRIEF_AT_S) / _BRIEF_PART_S)
            return np.asarray((part[:, None] == [0, 1]) @ np.array(_BRIEF[label]))
        if label != EVERYDAY:
            return np.tile(_efforts(self._label), (samples, 1))
        while len(self._chores) < samples:  # Ever other muscles, from lightly to nearly as hard as a gesture.
            pattern = self._random.uniform(0.1, 0.8) * self._random.random(_MUSCLES) ** 2
            length = round(self._random.uniform(*_EVERYDAY_STEP_S) * self.rate_hz)
            self._chores = np.r_[self._chores, np.tile(pattern, (length, 1))]
        wanted, self._chores = self._chores[:samples], self._chores[samples:]
        return wanted

    def record_everyday(self, seconds: float) -> Recording:
        """Background, without labels."""
        signal = self.render(EVERYDAY, round(seconds * self.rate_hz))
        return Recording.from_array(signal, self.rate_hz, channels=self.channels, name=NAME)

    def _fire(self, effort: NDArray[np.float64]) -> NDArray[np.float32]:
        samples = len(effort)
        muscles = (_FULL_EFFORT_UV * effort + 1) * self._firing.noise(self._random, samples)
        time_s = (self._position + np.arange(samples)[:, None]) / self.rate_hz
        self._position += samples
        noise = self._random.normal(0, _NOISE_UV, (samples, len(self.channels)))
        signal = muscles @ self._pickup + noise + _MAINS_UV * np.sin(2 * np.pi * 50 * time_s) + self._offsets
        return np.asarray(signal, np.float32)


class SimulatedTaps(SimulatedEmg):
    """The same arm, whose routine is brief gestures. Each comes once, some time after its cue."""

    classes = ("rest", *_BRIEF)
