"""The rate and the gaps that time stamps show."""

import numpy as np
from numpy.typing import NDArray

_LEAST_GAP_S = 0.25
"""Where stamps jitter, a shorter pause may be only a late packet."""
_LEAST_GUESSED_HZ = 20.0
_SECONDS_PER = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9}
_UNIX_S = (6e8, 4.2e9)


def seconds_per(unit: str) -> float | None:
    """How many seconds one `unit` is, or None if it isn't a time."""
    return _SECONDS_PER.get(unit.strip().casefold())


def unix_unit_s(stamp: float) -> float | None:
    """The unit in which `stamp` is a date between 1989 and 2103, if there is one."""
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if _UNIX_S[0] < stamp * unit < _UNIX_S[1]), None)


def find_gaps(stamps_s: NDArray[np.float64], period_s: float) -> NDArray[np.intp]:
    """The samples that don't follow on from the one before."""
    steps = np.diff(stamps_s)
    forward = steps[steps > 0]
    # Stamps that are coarse, or shared by a burst, advance in large steps with nothing lost.
    usual_s = float(np.median(forward)) if len(forward) > 2 else 0.0
    late_s = steps - period_s
    gaps = np.abs(late_s) > max(_LEAST_GAP_S, 1.5 * period_s, 3 * usual_s)
    # A sample clock is never early, so its few late samples are losses however short.
    if not np.any((late_s < -period_s / 2) & ~gaps):
        losses = late_s > 1.5 * period_s
        if losses.sum() <= 1 + len(steps) * period_s / 2:
            gaps |= losses
    return np.flatnonzero(gaps) + 1


def rate_and_gaps(
    stamps: NDArray[np.float64], unit: str, rate_hz: float | None
) -> tuple[float | None, list[int]]:
    """What a time column shows. The rate is None if `rate_hz` is, and the stamps leave it open."""
    if len(stamps) < 3 or not np.isfinite(stamps).all():
        return rate_hz, []
    steps = np.diff(stamps)
    forward = steps[steps > 0]
    if not len(forward):
        return rate_hz, []
    step = float(steps[np.abs(steps) <= 50 * np.median(forward)].mean())
    if not step > 0:
        return rate_hz, []
    unit_s = seconds_per(unit) or unix_unit_s(float(stamps[0]))
    if unit_s is None and rate_hz is not None:
        unit_s = 1 / (rate_hz * step)
    if unit_s is None:
        if 1 / step < _LEAST_GUESSED_HZ:  # More likely milliseconds or samples than seconds.
            return None, []
        unit_s = 1.0
    stamps_s = (stamps - stamps[0]) * unit_s
    gaps = find_gaps(stamps_s, step * unit_s).tolist()
    edges = [0, *gaps, len(stamps)]
    longest = int(np.argmax(np.diff(edges)))
    return rate_hz or _fitted_rate(stamps_s[edges[longest] : edges[longest + 1]]), gaps


def _fitted_rate(stamps_s: NDArray[np.float64]) -> float | None:
    if len(stamps_s) < 3:
        return None
    index = np.arange(len(stamps_s)) - (len(stamps_s) - 1) / 2
    centred_s = stamps_s - stamps_s.mean()
    period_s = float(index @ centred_s / (index @ index))
    if not 1e-9 < period_s < 2:
        return None
    # Amplifiers have round rates. Take the roundest that fits the stamps about as well as the best line.
    slack_s = 2 * np.abs(centred_s - index * period_s).max() + 1e-9
    for digits in (0, 1, 2, 3):
        rate_hz = round(1 / period_s, digits)
        if rate_hz and abs(1 / rate_hz - period_s) * len(index) <= slack_s:
            return rate_hz
    return 1 / period_s
