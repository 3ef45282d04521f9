"""The rate and the gaps that time stamps show."""

import re

import numpy as np
from numpy.typing import NDArray

_LEAST_GAP_S = 0.25
"""Where stamps jitter, a shorter pause may be only a late packet."""
_LEAST_GUESSED_HZ = 20.0
_SECONDS_PER = {
    r"s|sec(ond)?s?|秒": 1.0,
    r"ms|millis|(m|milli)sec(ond)?s?": 1e-3,
    r"[uμ]s|micros|([uμ]|micro)sec(ond)?s?": 1e-6,
    r"ns|(n|nano)sec(ond)?s?": 1e-9,
    r"min(ute)?s?": 60.0,
    r"hrs?|hours?": 3600.0,
}
_LONGEST_BURST_S = 2.0
"""How long a driver may hold samples back, and then stamp them all at once."""
_JUDGED_STEPS = 1 << 17
_UNIX_S = (6e8, 4.2e9)


def seconds_per(unit: str) -> float | None:
    """How many seconds one `unit` is, or None if it isn't a time."""
    text = unit.strip().casefold()
    return next((seconds for words, seconds in _SECONDS_PER.items() if re.fullmatch(words, text)), None)


def unix_unit_s(stamp: float) -> float | None:
    """The unit in which `stamp` is a date between 1989 and 2103, if there is one."""
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if _UNIX_S[0] < stamp * unit < _UNIX_S[1]), None)


def find_gaps(stamps_s: NDArray[np.float64], period_s: float) -> NDArray[np.intp]:
    """The samples that don't follow on from the one before."""
    steps = np.diff(stamps_s)
    if not len(steps) or 0 <= steps.min() <= steps.max() <= 2 * period_s:
        return np.empty(0, np.intp)
    forward = steps[:_JUDGED_STEPS][steps[:_JUDGED_STEPS] > 0]
    # Stamps that are coarse, or shared by a burst, advance in large steps with nothing lost.
    usual_s = float(np.median(forward)) if len(forward) > 2 else 0.0
    late_s = steps - period_s
    gaps = np.abs(late_s) > max(_LEAST_GAP_S, 1.5 * period_s, 3 * usual_s)
    _drop_bursts(stamps_s, period_s, gaps)
    # A sample clock is never early, so its few late samples are losses however short.
    if not np.any((late_s < -period_s / 2) & ~gaps):
        losses = late_s > 1.5 * period_s
        if losses.sum() <= 1 + len(steps) * period_s / 2:
            gaps |= losses
    return np.flatnonzero(gaps) + 1


def _drop_bursts(stamps_s: NDArray[np.float64], period_s: float, gaps: NDArray[np.bool_]) -> None:
    """A pause is no gap if the samples after it come at once, and make up for it."""
    segment = 0
    for at in (np.flatnonzero(gaps) + 1).tolist():
        pause_s, next_s = stamps_s[at] - stamps_s[at - 1], stamps_s[at : at + 4]
        hurried = np.ptp(next_s) < period_s * (len(next_s) - 1) / 2
        if hurried and 0 < pause_s <= _LONGEST_BURST_S:
            reach = int(_LONGEST_BURST_S / period_s) + 1
            first, last = max(at - reach, segment), min(at + reach, len(stamps_s))
            lags_s = stamps_s[first:last] - np.arange(last - first) * period_s
            cut_off = last == len(stamps_s) and np.argmin(lags_s[at - first :]) == last - at - 1
            if cut_off or lags_s[at - first :].min() - lags_s[: at - first].min() < _LEAST_GAP_S / 2:
                gaps[at - 1] = False
                continue
        segment = at


def rate_and_gaps(
    stamps: NDArray[np.float64], unit: str, rate_hz: float | None
) -> tuple[float | None, list[int]]:
    """What a time column shows. The rate is None if `rate_hz` is, and the stamps leave it open."""
    if len(stamps) < 3 or not np.isfinite(stamps).all():
        return rate_hz, []
    steps = np.diff(stamps[:_JUDGED_STEPS])
    forward = steps[steps > 0]
    if not len(forward):
        return rate_hz, []
    unit_s = seconds_per(unit) or unix_unit_s(float(stamps[0]))
    step = _mean_step(steps, float(np.median(forward)), unit_s or 1.0)
    if not step > 0:
        return rate_hz, []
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


def _mean_step(steps: NDArray[np.float64], usual: float, unit_s: float) -> float:
    """From one sample to the next, without the gaps."""
    long = np.flatnonzero(steps > 50 * usual)
    if len(long) > 1:
        pause, samples = float(np.median(steps[long])), float(np.median(np.diff(long)))
        if pause * unit_s <= _LONGEST_BURST_S and samples * usual < pause / 10:  # They come in bursts.
            return pause / samples
    return float(steps[np.abs(steps) <= 50 * usual].mean())


def _fitted_rate(stamps_s: NDArray[np.float64]) -> float | None:
    if len(stamps_s) < 3:
        return None
    steps = np.diff(stamps_s)
    index, mean_s = np.arange(len(stamps_s)), steps.mean()
    # Of a burst, only the last sample is stamped about when it was taken.
    ends = np.flatnonzero(steps > 1.5 * mean_s)
    span = len(stamps_s)
    if len(ends) > 2 and 2 * np.count_nonzero(steps < mean_s / 2) > len(steps):
        index, stamps_s = ends, stamps_s[ends]
    stride = len(index) // _JUDGED_STEPS | 1
    index, stamps_s = index[::stride], stamps_s[::stride]
    index, centred_s = index - index.mean(), stamps_s - stamps_s.mean()
    period_s = float(index @ centred_s / (index @ index))
    if not 1e-9 < period_s < 2:
        return None
    # Amplifiers have round rates. Take the roundest that fits the stamps about as well as the best line.
    slack_s = 2 * np.abs(centred_s - index * period_s).max() + 1e-9
    for digits in (0, 1, 2, 3):
        rate_hz = round(1 / period_s, digits)
        if rate_hz and abs(1 / rate_hz - period_s) * span <= slack_s:
            return rate_hz
    return 1 / period_s
