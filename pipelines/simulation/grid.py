"""A simulated grid of electrodes over a muscle whose motor units fire at known times."""

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.simulation.amplifier import NAME

_PITCH_MM = 8.0
_ANISOTROPY = 5.0
_POTENTIAL_S = 0.03
_BUNDLES = 3
_TOP_THRESHOLD = 0.5
_EFFORTS = {"rest": 0.0, "weak": 0.1, "strong": 0.3}
_RISE_PER_S = 0.6
_JITTER = 0.13
_SHAPES_EVERY_S = 5.0
_SLIDE_MM, _SLOWING = 4.0, 0.15
"""After a change of 1, the grid has slid so far across the fibres, and they conduct so much more slowly."""


class SimulatedGrid:
    """Small units are recruited first, and each fires faster as the effort grows. See `Amplifier`.

    `seed` sets the firings and the noise, and `person` the muscle. The noise lies `snr_db` under the signal
    of a strong contraction. With `change_per_min`, the action potentials change slowly, as in fatigue.
    """

    rate_hz = 2048.0
    classes = tuple(_EFFORTS)
    trial_s = 4.0

    def __init__(
        self,
        seed: int,
        side: int = 8,
        units: int = 30,
        *,
        person: int = 0,
        snr_db: float = 20.0,
        change_per_min: float = 0.0,
    ) -> None:
        self.channels = tuple(f"ch{number + 1}" for number in range(side * side))
        self._random, self._change_per_min = np.random.default_rng(seed), change_per_min
        body, width = np.random.default_rng([person, side]), (side - 1) * _PITCH_MM
        self._across, self._along = (
            _PITCH_MM * place - width / 2 for place in np.divmod(np.arange(side**2), side)
        )
        self._thresholds = _TOP_THRESHOLD * 30.0 ** np.linspace(-1, 0, units)
        self._sizes = 4.0 ** np.linspace(0, 1, units)
        self._speeds_mm_s = body.normal(np.linspace(3600, 4600, units), 200)
        # Across the fibres, down from the skin, and where along them the nerve arrives.
        centres = body.uniform((-width / 2, 5, -12), (width / 2, 14, 12), (units, 1, 3))
        self._bundles = centres + body.uniform(-1, 1, (units, _BUNDLES, 3)) * (2.5, 1.5, 4)
        self._half_lengths_mm = body.uniform(45, 70, units)
        self.samples, self._effort = 0, 0.0
        self._phases = self._random.uniform(0, 1, units)
        self._shape(0.0)
        self._tail = np.zeros(self._shapes.shape[1:], np.float32)
        power = self._rates_hz(_EFFORTS["strong"]) @ np.square(self._shapes).sum(axis=1).mean(axis=1)
        self._noise_uv = float(np.sqrt(power / self.rate_hz) * 10 ** (-snr_db / 20))
        self.firings: list[list[int]] = [[] for _ in range(units)]
        """For each unit, the samples at which its action potentials began."""

    def render(self, label: str, samples: int) -> NDArray[np.float32]:
        """The effort moves to that of `label`. Any other cue is a strong contraction."""
        reach = _RISE_PER_S * np.arange(1, samples + 1) / self.rate_hz
        lacking = _EFFORTS.get(label, _EFFORTS["strong"]) - self._effort
        return self.contract(self._effort + np.clip(lacking, -reach, reach))

    def contract(self, efforts: NDArray[np.float64]) -> NDArray[np.float32]:
        """The next (samples, channels), for an effort at each sample. 1 is the strongest."""
        size = round(_SHAPES_EVERY_S * self.rate_hz)
        return np.concatenate([self._piece(efforts[at : at + size]) for at in range(0, len(efforts), size)])

    def record(self, seconds: float, effort: float = _EFFORTS["strong"], ramp_s: float = 2.0) -> Recording:
        """A contraction that rises out of rest, holds and falls, with the target `force`."""
        times = np.arange(round(seconds * self.rate_hz)) / self.rate_hz
        efforts = effort * np.clip(np.minimum(times, seconds - times) / ramp_s - 0.5, 0, 1)
        signal, targets = self.contract(efforts), {"force": 100 * efforts}
        return Recording.from_array(signal, self.rate_hz, channels=self.channels, name=NAME, targets=targets)

    def _rates_hz(self, efforts: float | NDArray[np.float64]) -> NDArray[np.float64]:
        above = np.subtract.outer(efforts, self._thresholds)
        return np.asarray(np.where(above > 0, 8 + 25 * above, 0))

    def _piece(self, efforts: NDArray[np.float64]) -> NDArray[np.float32]:
        if self._change_per_min and self.samples >= self._shaped_at + _SHAPES_EVERY_S * self.rate_hz:
            self._shape(self._change_per_min * self.samples / self.rate_hz / 60)
        count, length = len(efforts), len(self._tail)
        signal = np.zeros((count + length, len(self.channels)), np.float32)
        signal[:length] = self._tail
        cycles = np.cumsum(self._rates_hz(efforts), axis=0) / self.rate_hz
        for unit in np.flatnonzero(self._phases < cycles[-1]):
            while (at := int(np.searchsorted(cycles[:, unit], self._phases[unit], "right"))) < count:
                signal[at : at + length] += self._shapes[unit]
                self.firings[unit].append(self.samples + at)
                self._phases[unit] += max(self._random.normal(1, _JITTER), 0.5)
        self._phases -= cycles[-1]
        self._tail, self.samples, self._effort = signal[count:], self.samples + count, float(efforts[-1])
        return signal[:count] + self._noise_uv * self._random.standard_normal(
            signal[:count].shape, np.float32
        )

    def _shape(self, change: float) -> None:
        """Two waves run from each bundle's end plate to its ends, and act on each electrode as dipoles."""
        times = np.arange(round(_POTENTIAL_S * self.rate_hz)) / self.rate_hz
        shapes = np.zeros((len(self._sizes), len(times), len(self.channels)), np.float32)
        for unit, bundles in enumerate(self._bundles):
            way = np.arange(0.5, self._half_lengths_mm[unit])
            speed = self._speeds_mm_s[unit] * (1 - _SLOWING * change)
            behind = np.maximum(np.subtract.outer(speed * times, way), 0) / 1.5
            # The slope of Rosenfalck's action potential, which fades out at the tendon.
            slopes = (3 - behind) * behind**2 * np.exp(-behind) * np.minimum((way[-1] - way) / 15, 1)
            for across, depth, plate in bundles:
                aside = _ANISOTROPY * ((self._across + _SLIDE_MM * change - across) ** 2 + depth**2)
                for side in (-1, 1):
                    ahead = np.subtract.outer(plate + side * way, self._along)
                    squares = ahead**2 + aside
                    shapes[unit] += slopes @ (side * ahead / squares / np.sqrt(squares))
        self._shapes, self._shaped_at = (
            (2e4 * self._sizes[:, None, None] * shapes).astype(np.float32),
            self.samples,
        )
