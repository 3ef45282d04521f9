"""How much each component looks like the eyes, the heart, a muscle or the mains.

Each kind has several cues, and needs them all. A cue is 0.5 at its limit, and the weakest is the score.
"""

import functools
from collections.abc import Collection
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops.quality import MAINS_HZ
from nervelane.pipelines.artifacts import events
from nervelane.pipelines.artifacts.excerpt import Excerpt, Floats, band, spread
from nervelane.pipelines.artifacts.sensors import Sensors

Kind: TypeAlias = Literal["eye", "heart", "muscle", "mains"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_SLOPE_BAND_HZ = (7.0, 45.0)
MUSCLE_BAND_HZ = (20.0, 45.0)
_LINE_HALF_WIDTH_HZ = 1.0
_LEAST_RATE_HZ = 250.0
_BEAT_HALF_S = 0.15
_MOST_SPECTRA = 32
"""Of channels, for the typical one."""
_TINY = 1e-30


def cue(value: Any, none: float, full: float) -> Floats:
    """0 up to `none`, 1 from `full` on, and a straight line between."""
    return np.asarray(np.clip((value - none) / (full - none), 0, 1))


def _all(*cues: Any) -> Floats:
    return np.asarray(functools.reduce(np.minimum, cues))


def mains_lines(rate_hz: float) -> list[list[float]]:
    """For each mains frequency, those of its first harmonics that this rate can carry."""
    return [[hz * n for n in range(1, 9) if hz * n < rate_hz / 2 - 0.5] for hz in MAINS_HZ]


def spectra(signal: NDArray[Any], rate_hz: float) -> tuple[Floats, Floats]:
    """The frequencies, and each column's power density as (frequencies, columns)."""
    from scipy.signal import spectrogram  # Its mean is Welch's estimate, in a fraction of `welch`'s time.

    size, powers = min(round(2 * rate_hz), len(signal)), []
    for column in signal.T:
        powers.append(spectrogram(column.copy(), rate_hz, "hann", size, size // 2)[2].mean(axis=1))
    return np.asarray(np.fft.rfftfreq(size, 1 / rate_hz), np.float64), np.array(powers, np.float64).T + _TINY


class Evidence:
    """The components of one excerpt, as the rules look at them."""

    def __init__(self, excerpt: Excerpt, sensors: Sensors, unmixing: Floats, mixing: Floats) -> None:
        self._excerpt, self._sensors = excerpt, sensors
        self._scalp = ~sensors.auxiliary
        self._typical = np.median(spread(excerpt.samples[excerpt.rows(4096)][:, self._scalp])) + _TINY
        self._mixing, self._maps = mixing, mixing[self._scalp]
        sources = excerpt.samples @ unmixing.T.astype(np.float32)
        self._hz, self._power = spectra(sources, excerpt.rate_hz)
        some = np.flatnonzero(self._scalp)[:: -(-self._scalp.sum() // _MOST_SPECTRA)]
        self._channel_power = spectra(excerpt.samples[:, some], excerpt.rate_hz)[1]
        self._stride = max(int(excerpt.rate_hz // _LEAST_RATE_HZ), 1)
        self._rate_hz = excerpt.rate_hz / self._stride
        self._sources = self._slowed(sources)
        self._lines = [
            (np.abs(self._hz[:, None] - lines) <= _LINE_HALF_WIDTH_HZ).any(axis=1)
            for lines in mains_lines(excerpt.rate_hz)
        ]

    def scores(self, wanted: Collection[Kind]) -> Floats:
        """(components, `KINDS`), from 0 to 1. It is 0 only for a kind that isn't wanted, or can't show."""
        rules = {"eye": self._eye, "heart": self._heart, "muscle": self._muscle, "mains": self._mains}
        nothing = np.zeros(self._mixing.shape[1])
        checked = [kind for kind in wanted if self._can_show(kind)]
        return np.column_stack([np.maximum(rules[k](), _TINY) if k in checked else nothing for k in KINDS])

    def _can_show(self, kind: Kind) -> bool:
        sensors = self._sensors
        if kind == "eye":
            return bool((sensors.eog | sensors.frontal).any() or (sensors.foremost.any() and not self.is_emg))
        if kind == "muscle":
            return not self.is_emg and self._within(*MUSCLE_BAND_HZ).sum() >= 8
        return kind == "heart" or bool(np.any(self._lines))

    @property
    def is_emg(self) -> bool:
        """By the names, or else by the spectra: EEG falls above the alpha band, and EMG doesn't."""
        if self._sensors.emg[self._scalp].any():
            return True
        alpha, gamma = (self._within(*edges) for edges in ((7, 14), (30, 45)))
        if not alpha.any() or not gamma.any():
            return False
        ratios = self._channel_power[gamma].mean(axis=0) / self._channel_power[alpha].mean(axis=0)
        on_the_scalp = 2 * self._sensors.placed.sum() > self._scalp.sum()
        return bool(np.median(ratios) > (1.5 if on_the_scalp else 0.4))

    def _eye(self) -> Floats:
        sensors = self._sensors
        waves = band(self._sources, events.EYE_BAND_HZ, self._rate_hz)
        slow = self._power[self._within(0, 4)].sum(axis=0) / self._power[self._within(0, 40)].sum(axis=0)
        scaled = waves / (waves.std(axis=0) + _TINY)
        squares = scaled * scaled
        kurtosis, skew = np.mean(squares * squares, axis=0) - 3, np.abs(np.mean(squares * scaled, axis=0))
        sparse = np.maximum(cue(kurtosis, 0, 5), cue(skew, 0.2, 1.2))
        # Frontal brain activity follows the eye channels too, but it is steady, and not so slow.
        jerky = _all(sparse, cue(slow, 0.4, 0.66))
        heights = np.quantile(np.abs(waves), 0.999, axis=0) * np.abs(self._maps).max(axis=0)
        large = cue(heights / self._typical, 2, 6)
        frontal, left_to_right = sensors.frontal, self._across_the_forehead()
        channels = np.eye(len(frontal))
        at_the_eyes = self._peaks_at(sensors.eog | frontal)
        like_the_eyes = np.maximum(jerky, cue(slow, 0.65, 0.95))
        # Each is enough: rare and huge, following EOG, following the forehead, a look to the side, a blink.
        rules = [
            _all(cue(kurtosis, 4, 12), jerky, large, at_the_eyes),
            _all(self._follows(waves, channels[sensors.eog]), like_the_eyes, at_the_eyes),
            _all(self._follows(waves, channels[frontal]), jerky, large, at_the_eyes),
            _all(self._follows(waves, left_to_right), like_the_eyes, at_the_eyes, self._flips(left_to_right)),
        ]
        if not self.is_emg:
            in_front = self._peaks_at(sensors.foremost)
            rules.append(_all(sparse, cue(slow, 0.2, 0.5), self._blinks(waves), in_front))
        found = np.max(rules, axis=0)
        return np.asarray(np.maximum(found, _all(self._rest_of_the_blink(waves, found), at_the_eyes)))

    def _rest_of_the_blink(self, waves: Floats, scores: Floats) -> Floats:
        """A lid that closes and one that opens differ in their maps, which takes a second component."""
        for index in np.argsort(-np.sum(self._maps**2, axis=0)):
            if scores[index] >= 0.5 and len(peaks := events.sure_blinks(waves[:, index], self._rate_hz)):
                around = events.epochs(waves, peaks, round(events.BLINK_HALF_S * self._rate_hz))
                heights = np.abs(around.mean(axis=0)).max(axis=0) * np.abs(self._maps).max(axis=0)
                sizeable = cue(heights / (heights[index] + _TINY), 0.04, 0.14)
                return _all(sizeable, cue(events.locked_share(around), 0, 0.4), scores[index])
        return np.zeros(len(scores))

    def _follows(self, waves: Floats, derivations: Floats) -> Floats:
        """`derivations` is (count, channels). They get the sources' filter, or phases would differ."""
        if len(derivations) == 0:
            return np.zeros(waves.shape[1])
        seen = band(self._derived(derivations), events.EYE_BAND_HZ, self._rate_hz)
        sizes = np.outer(np.linalg.norm(waves, axis=0), np.linalg.norm(seen, axis=0))
        return cue(np.abs(waves.T @ seen / (sizes + _TINY)).max(axis=1), 0.2, 0.95)

    def _across_the_forehead(self) -> Floats:
        """The leftmost frontal channel less the rightmost, which sees a look to the side; or no row."""
        right = np.where(self._sensors.frontal, self._sensors.places[:, 0], 0)
        channels = np.eye(len(right))
        if not right.min() < -0.2 < 0.2 < right.max():
            return channels[:0]
        return np.array([channels[right.argmin()] - channels[right.argmax()]])

    def _flips(self, left_to_right: Floats) -> Floats:
        """Whether the map has opposite signs on the two sides, which one loose electrode hasn't."""
        if len(left_to_right) == 0:
            return np.zeros(self._mixing.shape[1])
        left, right = self._mixing[left_to_right[0] != 0] - np.median(self._maps, axis=0)
        return cue(-left * right / (np.maximum(left**2, right**2) + _TINY), 0, 0.6)

    def _peaks_at(self, channels: NDArray[np.bool_]) -> Floats:
        """Under the recording's reference or under the median, since the former may lie near the eyes."""
        among = self._scalp | self._sensors.eog
        maps = np.abs([self._mixing, self._mixing - np.median(self._maps, axis=0)])
        shares = maps[:, channels].max(axis=1, initial=0) / (maps[:, among].max(axis=1) + _TINY)
        return cue(shares.max(axis=0), 0.6, 1.0)

    def _blinks(self, waves: Floats) -> Floats:
        """Blinks by their shape alone: large, repeated bumps of one sign, on several channels."""
        found = np.zeros(waves.shape[1])
        sizes = np.sort(np.abs(self._maps), axis=0)
        for index, (wave, weights) in enumerate(zip(waves.T, sizes.T, strict=True)):
            peaks, against = events.blinks(wave, self._rate_hz)
            if len(peaks) and len(weights) > 1:
                found[index] = _all(
                    cue(len(peaks), 0, max(5, self._excerpt.seconds / 30)),
                    cue(len(peaks) / (len(peaks) + against), 0.6, 1.0),
                    cue(np.median(np.abs(wave[peaks])) * weights[-1] / self._typical, 1, 6),
                    cue(weights[-2] / (weights[-1] + _TINY), 0.1, 0.3),
                )
        return found

    def _heart(self) -> Floats:
        waves = band(self._sources, events.HEART_BAND_HZ, self._rate_hz)
        found, half = np.zeros(waves.shape[1]), round(_BEAT_HALF_S * self._rate_hz)
        leads = self._derived(np.eye(len(self._scalp))[self._sensors.ecg])
        for lead in band(leads, events.HEART_BAND_HZ, self._rate_hz).T if leads.size else ():
            if len(beats := events.heartbeats(lead, self._rate_hz)):
                found = np.maximum(found, cue(events.locked_share(events.epochs(waves, beats, half)), 0, 0.5))
        for index, wave in enumerate(waves.T):
            # Peaks that were picked from a source line up in it by chance too, so it has more to prove.
            if len(beats := events.heartbeats(wave, self._rate_hz)):
                own = cue(events.locked_share(events.epochs(wave, beats, half)), 0.2, 0.7)
                found[index] = max(found[index], float(own))
        return found

    def _muscle(self) -> Floats:
        fitted, fast = self._within(*_SLOPE_BAND_HZ), self._within(*MUSCLE_BAND_HZ)
        slope = np.polyfit(np.log(self._hz[fitted]), np.log(self._power[fitted]), 1)[0]
        usual = np.median(self._channel_power[fast].sum(axis=0))
        strength = self._power[fast].sum(axis=0) * np.max(self._maps**2, axis=0) / usual
        # Sensor noise is as flat as a muscle. Taking it out would take the channel's own signal with it.
        radius = np.hypot(*self._sensors.places[self._scalp].T)[np.abs(self._maps).argmax(axis=0)]
        at_the_rim = cue(np.nan_to_num(radius, nan=1), 0.3, 0.8)
        return _all(cue(slope, -1.0, 0.4), cue(strength, 0.5, 3.5), at_the_rim)

    def _mains(self) -> Floats:
        shares = [self._power[lines].sum(axis=0) / self._power.sum(axis=0) for lines in self._lines]
        return cue(np.max(shares, axis=0), 0.3, 1.0)

    def _within(self, low_hz: float, high_hz: float) -> NDArray[np.bool_]:
        usable = (self._hz < 0.45 * self._excerpt.rate_hz) & ~np.any(self._lines, axis=0)
        return np.asarray((self._hz >= low_hz) & (self._hz <= high_hz) & usable)

    def _derived(self, derivations: Floats) -> NDArray[Any]:
        return self._slowed(self._excerpt.samples @ derivations.T.astype(np.float32))

    def _slowed(self, signal: NDArray[Any]) -> NDArray[Any]:
        """At a rate that is enough for blinks and heartbeats."""
        kept = len(signal) // self._stride
        groups = signal[: kept * self._stride].reshape(kept, self._stride, signal.shape[1])
        return np.asarray(groups.mean(axis=1))
