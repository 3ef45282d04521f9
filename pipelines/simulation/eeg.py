"""A simulated EEG cap: background activity, alpha, blinks, and mu rhythms that imagined movement damps."""

import dataclasses
import re

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recordings.recording import Recording, number_repetitions
from nervelane.pipelines.simulation.amplifier import NAME, Shaper

# Seen from above, with the nose at +y and a head of radius 1.
_POSITIONS = {
    "Fp1": (-0.3, 0.95),
    "Fp2": (0.3, 0.95),
    "F3": (-0.4, 0.5),
    "Fz": (0.0, 0.5),
    "F4": (0.4, 0.5),
    "C5": (-0.75, 0.0),
    "C3": (-0.5, 0.0),
    "Cz": (0.0, 0.0),
    "C4": (0.5, 0.0),
    "C6": (0.75, 0.0),
    "P3": (-0.4, -0.5),
    "Pz": (0.0, -0.5),
    "P4": (0.4, -0.5),
    "Oz": (0.0, -1.0),
}
# The size of the mu rhythm over the left and the right hemisphere. Each serves the opposite hand.
_MU_UV = {"rest": (14.0, 14.0), "left": (14.0, 3.0), "right": (3.0, 14.0)}
_FLICKER_UV = 6.0
_FLICKER_GROWS_UNDER_HZ = 15.0
"""A slower light evokes more, as the background is stronger there too."""
_P300_UV = 35.0
_BLINK_UV = 180.0
_BLINK_S = 0.3
_BLINKS_PER_S = 0.3


class SimulatedEeg:
    """See `Amplifier`. The seed changes the noise and the blinks, and not the head."""

    channels: tuple[str, ...] = tuple(_POSITIONS)
    classes: tuple[str, ...] = tuple(_MU_UV)
    rate_hz = 250.0
    trial_s = 4.0

    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._background_maps = np.array([_scalp_map(place, 0.35) for place in _POSITIONS.values()])
        self._mu_maps = np.array([_scalp_map(_POSITIONS[name], 0.3) for name in ("C3", "C4")])
        self._alpha_map = _scalp_map((0.0, -0.9), 0.5)
        self._blink_map = _scalp_map((0.0, 1.2), 0.5)
        self._background = Shaper(1, 4.0, self.rate_hz, len(_POSITIONS))
        self._rhythms = Shaper(2, (9.0, 13.0), self.rate_hz, 3)
        self._damping = Shaper(1, 2.0, self.rate_hz, 2)
        self._blink_shape = np.hanning(round(_BLINK_S * self.rate_hz))
        self._blink_tail = np.zeros(len(self._blink_shape) - 1)
        self.blink_samples: list[int] = []
        """Where each blink so far had its peak."""
        self._position = 0
        self._responses = np.zeros(0)
        """What flashes will still evoke, from the next sample on."""

    def evoke(self, samples_ago: int) -> None:
        """Something that the person attends to has flashed."""
        times = np.arange(samples_ago, round(self.rate_hz)) / self.rate_hz
        self._responses = np.pad(self._responses, (0, max(len(times) - len(self._responses), 0)))
        self._responses[: len(times)] += _p300_uv(times)

    def render(self, label: str, samples: int) -> NDArray[np.float32]:
        random = self._random
        rhythms = self._rhythms.noise(random, samples)
        mu = rhythms[:, :2] * self._damping(np.tile(_MU_UV.get(label, _MU_UV["rest"]), (samples, 1)))
        signal = 8 * self._background.noise(random, samples) @ self._background_maps + mu @ self._mu_maps
        signal += 12 * np.outer(rhythms[:, 2], self._alpha_map) + random.normal(0, 1.5, signal.shape)
        due, self._responses = self._responses[:samples], self._responses[samples:]
        signal[: len(due)] += np.outer(due, _scalp_map(_POSITIONS["Pz"], 0.5))

        onsets = random.random(samples) < _BLINKS_PER_S / self.rate_hz
        blinks = np.convolve(onsets, self._blink_shape)
        blinks[: len(self._blink_tail)] += self._blink_tail
        self._blink_tail = blinks[samples:]
        self.blink_samples += (self._position + np.flatnonzero(onsets) + len(self._blink_shape) // 2).tolist()
        self._position += samples
        return np.asarray(signal + _BLINK_UV * np.outer(blinks[:samples], self._blink_map), np.float32)


class SimulatedFlicker(SimulatedEeg):
    """The person looks at a flickering light, and the back of the head follows it."""

    classes: tuple[str, ...] = ("rest", "7 Hz", "15 Hz", "20 Hz")

    def render(self, label: str, samples: int) -> NDArray[np.float32]:
        hz = float(found[0]) if (found := re.match(r"[0-9]{1,3}(\.[0-9]+)?", label)) else 0
        phases = 2 * np.pi * hz * (self._position + np.arange(samples)) / self.rate_hz
        size = _FLICKER_UV * max(_FLICKER_GROWS_UNDER_HZ / hz, 1) if hz else 0
        response = np.outer(size * (np.sin(phases) + np.sin(2 * phases) / 2), _scalp_map((0, -1), 0.4))
        return np.asarray(super().render("rest", samples) + response, np.float32)


class SimulatedReader(SimulatedEeg):
    """The person sits still, and only responds to flashes."""

    classes: tuple[str, ...] = ("rest",)


def record_flashes(seed: int, count: int) -> Recording:
    """Flashes, of which one in five is the `target`, and is followed by a P300. The others are `rest`."""
    head, rate_hz = SimulatedEeg(seed), SimulatedEeg.rate_hz
    random = np.random.default_rng([seed, 1])
    starts = np.cumsum(np.round(random.uniform(0.3, 0.4, count) * rate_hz)).astype(int) + round(2 * rate_hz)
    signal, is_target = head.render("rest", starts[-1] + round(rate_hz)), random.permutation(count) % 5 == 0
    wave = _p300_uv(np.arange(round(rate_hz)) / rate_hz)
    for start in starts[is_target]:
        signal[start : start + len(wave)] += np.outer(wave, _scalp_map(_POSITIONS["Pz"], 0.5))
    events = [
        (at, at, "target" if hit else "rest") for at, hit in zip(starts.tolist(), is_target, strict=True)
    ]
    plain = Recording.from_array(signal, rate_hz, channels=head.channels, name=NAME)
    return dataclasses.replace(plain, trials=number_repetitions(events))


def _p300_uv(times_s: NDArray[np.float64]) -> NDArray[np.float64]:
    return _P300_UV * np.exp(-0.5 * ((times_s - 0.35) / 0.06) ** 2)


def _scalp_map(centre: tuple[float, float], spread: float) -> NDArray[np.float64]:
    distances = np.linalg.norm(np.array(list(_POSITIONS.values())) - centre, axis=1)
    weights = np.exp(-0.5 * (distances / spread) ** 2)
    return np.asarray(weights / weights.max())
