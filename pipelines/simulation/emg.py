"""A simulated armband: muscles around a forearm, each heard most by the electrodes nearest to it."""

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.simulation.amplifier import Shaper

# How hard each of six muscles works.
_GESTURES = {
    "rest": (0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    "fist": (0.9, 0.7, 0.3, 0.4, 0.3, 0.7),
    "open": (0.1, 0.1, 0.6, 0.6, 0.9, 0.2),
    "flexion": (1.0, 0.5, 0.1, 0.0, 0.0, 0.2),
    "extension": (0.0, 0.1, 0.3, 1.0, 0.4, 0.0),
}
_MUSCLES = 6
_FULL_EFFORT_UV = 300.0
_NOISE_UV = 4.0
_MAINS_UV = 3.0
_OFFSET_UV = 2000.0


class SimulatedEmg:
    """See `Amplifier`. The seed changes the noise and the effort, and not the arm."""

    classes: tuple[str, ...] = tuple(_GESTURES)
    trial_s = 2.0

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
        effort = self._recruitment(np.tile(_GESTURES[label], (samples, 1)))
        effort *= np.exp(0.15 * self._wavering.noise(self._random, samples))
        muscles = (_FULL_EFFORT_UV * effort + 1) * self._firing.noise(self._random, samples)
        time_s = (self._position + np.arange(samples)[:, None]) / self.rate_hz
        self._position += samples
        noise = self._random.normal(0, _NOISE_UV, (samples, len(self.channels)))
        signal = muscles @ self._pickup + noise + _MAINS_UV * np.sin(2 * np.pi * 50 * time_s) + self._offsets
        return np.asarray(signal, np.float32)
