"""Blinks and heartbeats in one time course."""

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.artifacts.excerpt import Floats, band, spread

EYE_BAND_HZ = (None, 10.0)
"""Of a signal that is already high-passed."""
HEART_BAND_HZ = (5.0, 35.0)
BLINK_HALF_S = 0.25

_LEAST_BLINKS = 3
_BLINK_DEVIATIONS = 4.0
_BLINK_WIDTH_S = (0.05, 0.4)
_BEAT_INTERVAL_S = (0.3, 1.6)
_LEAST_BEATS = 8
_MOST_IRREGULARITY = 0.12

Samples = NDArray[np.int64]


def blinks(wave: Floats, rate_hz: float) -> tuple[Samples, int]:
    """The blinks' peaks in a 1-10 Hz `wave` of either sign, and how many as large point the other way."""
    from scipy.signal import find_peaks

    wave = wave * np.sign(np.sum(wave * wave * wave))
    # Frequent blinks inflate any measure of the background, and rare ones tower over it.
    over_background = min(_BLINK_DEVIATIONS * float(spread(wave)), 2.5 * wave.std())
    height = max(over_background, 0.3 * np.quantile(wave, 0.999))
    shape = {
        "distance": max(0.25 * rate_hz, 1),
        "wlen": max(rate_hz, 3),
        "width": np.multiply(_BLINK_WIDTH_S, rate_hz),
    }
    peaks = find_peaks(wave, height, **shape)[0]
    if len(peaks) == 0:
        return peaks, 0
    # The high-pass puts a trough of up to half its height beside each blink.
    return peaks, len(find_peaks(-wave, 0.8 * np.median(wave[peaks]), **shape)[0])


def sure_blinks(wave: Floats, rate_hz: float) -> Samples:
    """The peaks, or none if they are too few to average, or might be looks to both sides."""
    peaks, against = blinks(wave, rate_hz)
    return peaks if len(peaks) >= max(_LEAST_BLINKS, 2 * against) else peaks[:0]


def only_blinks(course: Floats, rate_hz: float) -> Floats:
    """The blinks of a high-passed `course`, and zeros between them."""
    wave, half = band(course, EYE_BAND_HZ, rate_hz), round(BLINK_HALF_S * rate_hz)
    found = np.zeros(len(wave))
    for peak in sure_blinks(wave, rate_hz):
        near = slice(max(peak - half, 0), peak + half + 1)
        found[near] = wave[near] - wave[near].mean()
    return found


def heartbeats(wave: Floats, rate_hz: float) -> Samples:
    """The R peaks in a 5-35 Hz `wave` of either sign, or none unless they come like a pulse."""
    from scipy.signal import find_peaks

    nothing, longest = np.empty(0, np.int64), round(_BEAT_INTERVAL_S[1] * rate_hz)
    if len(wave) < _LEAST_BEATS * longest // 2:
        return nothing
    stretches = wave[: len(wave) // longest * longest].reshape(-1, longest)
    top, bottom = np.median(stretches.max(axis=1)), np.median(-stretches.min(axis=1))
    height = max(0.6 * max(top, bottom), 2.5 * float(spread(wave)))
    upright = wave if top > bottom else -wave
    peaks: Samples = find_peaks(upright, height, distance=_BEAT_INTERVAL_S[0] * rate_hz)[0]
    if len(peaks) < max(_LEAST_BEATS, 0.8 * len(wave) / longest):
        return nothing
    intervals = np.diff(peaks)
    usual = np.median(intervals)
    is_steady = np.median(np.abs(np.diff(intervals))) < _MOST_IRREGULARITY * usual
    return peaks if is_steady and usual < longest else nothing


def epochs(waves: Floats, moments: Samples, half: int) -> Floats:
    """(moments, 2 * half + 1, ...). Beyond its ends, the signal repeats its first and last sample."""
    return waves.take(moments[:, None] + np.arange(-half, half + 1), axis=0, mode="clip")


def locked_share(around: Floats) -> Floats:
    """The share of the variance in `epochs` that is the same in each, beyond chance."""
    share = np.mean(around.mean(axis=0) ** 2, axis=0) / (np.mean(around**2, axis=(0, 1)) + 1e-30)
    return np.asarray((share * len(around) - 1) / (len(around) - 1))
