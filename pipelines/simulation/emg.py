"""A simulated armband: muscles around a forearm, each heard most by the electrodes nearest to it."""

import functools
import zlib

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.simulation.amplifier import NAME, Shaper

# How hard each of six muscles works.
_GESTURES = {
    "rest": (0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    "fist": (0.9, 0.7, 0.3, 0.4, 0.3, 0.7),
    "open": (0.1, 0.1, 0.6, 0.6, 0.9, 0.2),
    "flexion": (1.0, 0.5, 0.1, 0.0, 0.0, 0.2),
    "extension": (0.0, 0.1, 0.3, 1.0, 0.4, 0.0),
}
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
    known = _GESTURES.get(label.casefold())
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

    def render(self, label: str, samples: int) -> NDArray[np.float32]:
        wanted = self.strength * np.tile(_efforts(label), (samples, 1))
        return self._fire(
            self._recruitment(wanted) * np.exp(0.15 * self._wavering.noise(self._random, samples))
        )

    def record_forces(self, seconds: float) -> Recording:
        """Two joints push to and fro, alone and together. Their forces, from -1 to 1, are the targets."""
        knots = np.arange(0, seconds + _MOVE_S, _MOVE_S)
        levels = self._random.uniform(-1, 1, (len(knots), len(_JOINTS))) * (
            self._random.random((len(knots), len(_JOINTS))) < 0.6
        )
        times, holds = (
            np.arange(round(seconds * self.rate_hz)) / self.rate_hz,
            (knots[:, None] + [0, _MOVE_S / 2]).ravel(),
        )
        forces = {
            name: np.interp(times, holds, np.repeat(own, 2))
            for name, own in zip(_JOINTS, levels.T, strict=True)
        }
        effort = sum(
            np.outer(np.maximum(sign * forces[name], 0), _GESTURES[gesture])
            for name, pair in _JOINTS.items()
            for sign, gesture in zip((1, -1), pair, strict=True)
        )
        signal = self._fire(np.asarray(effort))
        return Recording.from_array(signal, self.rate_hz, channels=self.channels, name=NAME, targets=forces)

    def _fire(self, effort: NDArray[np.float64]) -> NDArray[np.float32]:
        samples = len(effort)
        muscles = (_FULL_EFFORT_UV * effort + 1) * self._firing.noise(self._random, samples)
        time_s = (self._position + np.arange(samples)[:, None]) / self.rate_hz
        self._position += samples
        noise = self._random.normal(0, _NOISE_UV, (samples, len(self.channels)))
        signal = muscles @ self._pickup + noise + _MAINS_UV * np.sin(2 * np.pi * 50 * time_s) + self._offsets
        return np.asarray(signal, np.float32)
