"""What ordinary signal looks like: the yardstick for bursts, and for a channel's estimate from the others."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.artifacts.excerpt import Floats, spread

_DIP_HZ, _DIP_GAIN, _DIP_QUALITY = 8.0, 0.33, 0.5
_MOST_WINDOWS, _MOST_ROWS = 2000, 128
_MOST_VALUES = 1 << 23
_LOUD_DEVIATIONS = 5.0
_MOST_LOUD_SHARE = 0.075
_LEAST_KEPT_SHARE = 0.25
_LEAST_RELATIVE_SPREAD = 0.05
_RIDGE = 1e-6


def weighting(rate_hz: float) -> Floats:
    """One biquad that dips around 8 Hz. The brain's rhythms come in bursts too, and must count for less."""
    angle = 2 * np.pi * _DIP_HZ / rate_hz
    width, root, middle = np.sin(angle) / (2 * _DIP_QUALITY), np.sqrt(_DIP_GAIN), -2 * np.cos(angle)
    section = [1 + width * root, middle, 1 - width * root, 1 + width / root, middle, 1 - width / root]
    return np.array([[value / section[3] for value in section]])


def quiet_windows(segments: Sequence[NDArray[np.float32]], size: int) -> tuple[Floats, NDArray[np.int64]]:
    """The windows in which few channels are unusually loud, as (windows, thinned samples, channels).

    Also returns the segment and the first sample of each, as (windows, 2), the quietest first.
    """
    firsts = (range(0, len(segment) - size + 1, size) for segment in segments)
    starts = np.array([(number, at) for number, own in enumerate(firsts) for at in own])
    stride = -(-size // _MOST_ROWS)
    most = min(_MOST_WINDOWS, max(_MOST_VALUES // (size // stride * segments[0].shape[1]), 1))
    starts = starts[:: -(-len(starts) // most)]
    windows = np.array([segments[number][at : at + size : stride] for number, at in starts], np.float64)
    levels = np.sqrt(np.mean(windows**2, axis=1))
    usual = np.median(levels, axis=0)
    excess = (levels - usual) / np.maximum(_spread(levels, usual), 1e-300)
    loudness = np.quantile(excess, 1 - _MOST_LOUD_SHARE, axis=1, method="higher")
    count = max(int(np.sum(loudness <= _LOUD_DEVIATIONS)), int(np.ceil(_LEAST_KEPT_SHARE * len(starts))))
    kept = np.argsort(loudness, kind="stable")[:count]
    return windows[kept], starts[kept]


def covariance_of(windows: Floats) -> Floats:
    """With a ridge, so that an average reference or a flat channel leaves it an inverse."""
    rows = windows.reshape(-1, windows.shape[2])
    covariance = rows.T @ rows / len(rows)
    ridge = max(_RIDGE * np.median(np.diag(covariance)), 1e-12)
    return np.asarray(covariance + np.eye(len(covariance)) * ridge)


def inverse(covariance: Floats) -> Floats:
    """Exactly symmetric."""
    found = np.linalg.pinv(covariance, 1e-14, hermitian=True)
    return np.asarray((found + found.T) / 2)


def calibrate(
    segments: Sequence[NDArray[np.float32]], window: int, cutoff: float
) -> tuple[Floats, Floats, int]:
    """The limits and the precision that `bursts.bind` takes, and the count of samples behind them."""
    windows, _ = quiet_windows(segments, window)
    covariance = covariance_of(windows)
    axes = np.linalg.eigh(covariance)[1]
    levels = np.sqrt(np.mean((windows @ axes) ** 2, axis=1))
    usual = np.median(levels, axis=0)
    scaled = axes * (usual + cutoff * _spread(levels, usual))
    return scaled @ scaled.T, inverse(covariance), len(windows) * window


def _spread(levels: Floats, usual: Floats) -> Floats:
    """A steady hum has almost none, and would make any change a burst."""
    return np.maximum(spread(levels), _LEAST_RELATIVE_SPREAD * usual)
