"""The part of a component's time course that is artifact.

Some brain signal lies in the direction of any artifact's map. A live matrix must take it along. A file can be
read ahead, so most of it can stay.
"""

import numpy as np

from nervelane.pipelines.artifacts import events
from nervelane.pipelines.artifacts.excerpt import HIGHPASS_HZ, Floats, band, spread
from nervelane.pipelines.artifacts.scores import MUSCLE_BAND_HZ, Kind, mains_lines, spectra

_BASELINE_S = 21
_CENTRED = 0.3
_LEAST_S = 2.0
_SLOW_EYE_HZ = 4.0
_EYE_DEVIATIONS = 2.5
_BEAT_S = (0.25, 0.45)
_PURE_HEART = 0.8
_MAINS_WINDOW_S = 1.0


def artifact(kind: Kind | None, source: Floats, rate_hz: float) -> Floats:
    """`source` is one continuous stretch. With no `kind`, all of it counts but its offset and its drift."""
    # Where the amplifier has taken out the mean, it has taken out the artifact's mean too.
    if abs(source.mean()) > _CENTRED * abs(np.median(source)):
        source = source - _baseline(source, rate_hz)
    if kind is None or len(source) < _LEAST_S * rate_hz:
        return source
    return {"eye": _eye, "heart": _heart, "muscle": _muscle, "mains": _mains}[kind](source, rate_hz)


def _baseline(source: Floats, rate_hz: float) -> Floats:
    """A running median. A mean would rise with the blinks, which all have one sign."""
    seconds = np.array_split(source, max(round(len(source) / rate_hz), 1))
    levels, sizes = np.array([np.median(second) for second in seconds]), np.array(list(map(len, seconds)))
    reaches = np.minimum(np.minimum(np.arange(len(levels)), np.arange(len(levels))[::-1]), _BASELINE_S // 2)
    # Near an end the window shrinks on both sides, so that a steady drift is still followed.
    smooth = [
        np.median(levels[max(at - reach, 0) : at + reach + 1])
        for at, reach in enumerate(np.maximum(reaches, 1))
    ]
    return np.asarray(np.interp(np.arange(len(source)), np.cumsum(sizes) - sizes / 2, smooth))


def _smoothed(values: Floats, size: int) -> Floats:
    from scipy.signal import oaconvolve

    window = np.hanning(size | 1)
    return np.asarray(oaconvolve(values, window, "same") / oaconvolve(np.ones(len(values)), window, "same"))


def _eye(source: Floats, rate_hz: float) -> Floats:
    """All that is slow, and the rest only while the eyes move."""
    from scipy.ndimage import maximum_filter1d

    wave, size = band(source, (HIGHPASS_HZ, 10), rate_hz), round(2 * events.BLINK_HALF_S * rate_hz)
    moving = maximum_filter1d(np.abs(wave) > _EYE_DEVIATIONS * spread(wave), size)
    slow = band(source, (None, _SLOW_EYE_HZ), rate_hz)
    return slow + _smoothed(moving.astype(np.float64), size // 2 + 2) * (source - slow)


def _heart(source: Floats, rate_hz: float) -> Floats:
    """The mean beat at every beat, unless the component is little else."""
    beats = events.heartbeats(band(source, events.HEART_BAND_HZ, rate_hz), rate_hz)
    if len(beats) == 0:
        return source
    before, after = (round(time_s * rate_hz) for time_s in _BEAT_S)
    wave = band(source, (HIGHPASS_HZ / 2, None), rate_hz)
    mean = events.epochs(wave, beats, after).mean(axis=0)[after - before :]
    mean -= np.linspace(mean[0], mean[-1], len(mean))
    # A beat seldom falls on a sample, and the slope makes up for that.
    shapes = np.column_stack([mean, np.gradient(mean)])
    fits = events.epochs(wave, beats, after)[:, after - before :] @ np.linalg.pinv(shapes).T
    fits[:, 0] = (fits[:, 0] + 1) / 2
    found = np.zeros(len(source) + before + after)
    for beat, fit in zip(beats, fits, strict=True):
        found[beat : beat + len(mean)] += shapes @ fit
    found = found[before:-after]
    return source if np.var(wave - found) < (1 - _PURE_HEART) * wave.var() else found


def _muscle(source: Floats, rate_hz: float) -> Floats:
    """A muscle has no more power below its band than in it. What is there beyond that is brain."""
    from scipy.signal import firwin2, oaconvolve

    hz, power = spectra(source[:, None], rate_hz)
    level = np.median(power[(hz >= MUSCLE_BAND_HZ[0]) & (hz <= MUSCLE_BAND_HZ[1])])
    gains = np.where(hz < MUSCLE_BAND_HZ[0], np.minimum(level / power[:, 0], 1), 1)
    return np.asarray(oaconvolve(source, firwin2(round(rate_hz) | 1, hz / hz[-1], gains), "same"))


def _mains(source: Floats, rate_hz: float) -> Floats:
    """Only the lines."""
    phases = 2j * np.pi * np.arange(len(source)) / rate_hz
    found = np.zeros((2, len(source)))
    for family, lines in zip(found, mains_lines(rate_hz), strict=True):
        for hz in lines:
            carrier = np.exp(hz * phases)
            family += 2 * np.real(carrier * _smoothed(source / carrier, round(_MAINS_WINDOW_S * rate_hz)))
    return np.asarray(found[found.var(axis=1).argmax()])
