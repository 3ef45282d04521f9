"""beats.cu explains the steps."""

import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.beats import AGE, LONGEST_S, NAMES, POINT_S, POINTS, RATE

SMOOTH, POWER, FLOOR, PEAK, PEAK_AT, LEVEL, NOISE, LAST, LAST_AT, FOUND, PENDING, BEAT_AT = range(12)
BEFORE, PREVIOUS, USUAL, LONG, MEAN, UNEVEN, QRS_DOUBT, P_DOUBT, DESCRIBED = range(12, 21)
TYPICAL, PRIOR, OWN = range(3)
_QRS, _R, _T = 20, 30, 43
_WIDTH = len(NAMES)
_TINY = 1e-30


@compiled("f8(f8[::1], f8[::1], i8, i8)")
def _moment(one: Array, other: Array, start: int, stop: int) -> float:
    sum_one = sum_other = products = 0.0
    for point in range(start, stop):
        sum_one, sum_other, products = (
            sum_one + one[point],
            sum_other + other[point],
            products + one[point] * other[point],
        )
    return products - sum_one * sum_other / (stop - start)


@compiled("f8(f8[::1], i8, i8)")
def _size(shape: Array, start: int, stop: int) -> float:
    return float(np.sqrt(max(_moment(shape, shape, start, stop), 0) + _TINY))


@compiled("f8(f8[::1], f8[::1], i8, i8)")
def _likeness(one: Array, other: Array, start: int, stop: int) -> float:
    return float(_moment(one, other, start, stop) / (_size(one, start, stop) * _size(other, start, stop)))


@compiled("f8(f8[::1])")
def _slowness(shape: Array) -> float:
    steps = _TINY
    for point in range(_QRS + 1, _T):
        steps += (shape[point] - shape[point - 1]) ** 2
    return float(np.log(_size(shape, _QRS, _T) / np.sqrt(steps)))


@compiled("void(f4[::1], i8, i8, f8, f8[::1])")
def _cut(history: Array, now: int, centre: int, rate_hz: float, shape: Array) -> None:
    for point in range(POINTS):
        time = min(centre + int(np.floor((point - _R) * POINT_S * rate_hz + 0.5)), now)
        shape[point] = history[time & len(history) - 1] if time >= 0 else 0


@compiled("void(f4[::1], i8, f8[:, ::1], f8[::1], f8, f8, f4[::1])")
def _describe(
    history: Array, now: int, shapes: Array, m: Array, rate_hz: float, after: float, row: Array
) -> None:
    typical, prior, own = shapes[TYPICAL], shapes[PRIOR], shapes[OWN]
    m[DESCRIBED] += 1
    count, step, centre, best = m[DESCRIBED], max(int(rate_hz / 300), 1), int(m[BEAT_AT]), -2.0
    reach = int(0.04 * rate_hz) // step * step if count > 1 else 0
    for at in range(centre - reach, centre + reach + 1, step):
        _cut(history, now, at, rate_hz, own)
        likeness = _likeness(own, typical, _QRS, _T)
        if likeness > best:
            best, centre = likeness, at
    _cut(history, now, centre, rate_hz, own)
    if count == 1:
        for point in range(POINTS):
            typical[point] = prior[point] = own[point]
        m[BEFORE] = m[PREVIOUS] = m[USUAL] = m[LONG] = after
    before, size = m[BEFORE], _size(own, _QRS, _T)
    early, change = np.log(before / m[USUAL]), np.log(before / m[PREVIOUS])
    row[0], row[1], row[2], row[3] = early, np.log(after / m[USUAL]), np.log(after / before), change
    row[4], row[5], row[6], row[7] = (
        np.log(m[PREVIOUS] / m[USUAL]),
        np.log(before / m[LONG]),
        m[UNEVEN],
        early / (m[UNEVEN] + 0.02),
    )
    qrs, p = _likeness(own, typical, _QRS, _T), _likeness(own, typical, 0, _QRS + 2)
    row[8], row[9] = qrs, np.log(size / _size(typical, _QRS, _T))
    row[10], row[11] = p, _likeness(own, typical, _T, POINTS)
    qrs_doubt, p_doubt = np.log(1.005 - qrs), np.log(1.02 - p)
    if count <= 2:
        m[QRS_DOUBT], m[P_DOUBT] = qrs_doubt, p_doubt
    row[12], row[13], row[14] = (
        qrs_doubt - m[QRS_DOUBT],
        p_doubt - m[P_DOUBT],
        _likeness(own, prior, _QRS, _T),
    )
    row[15] = slowness = _slowness(own)
    row[16], row[17] = slowness - _slowness(typical), np.log(_size(own, _T, POINTS) / size)
    row[18], row[19] = np.log(_size(own, _T, POINTS) / _size(typical, _T, POINTS)), np.log(m[LAST] / m[LEVEL])

    is_timely = early > -0.15
    share = 1.0 if is_timely else 0.1
    share *= 1.0 if count < 8 or qrs > 0.8 else 0.25
    share *= max(1 / count, 1 / 48)
    for point in range(POINTS):
        typical[point] += share * (own[point] - typical[point])
        prior[point] = own[point]
    m[QRS_DOUBT] += share * (qrs_doubt - m[QRS_DOUBT])
    m[P_DOUBT] += share * (p_doubt - m[P_DOUBT])
    drift = min(early, 0.15) if is_timely else -0.03
    m[USUAL] *= np.exp(max(1 / count, 1 / 8) * drift)
    m[LONG] += max(1 / count, 1 / 200) * (before - m[LONG])
    m[UNEVEN] += max(1 / count, 1 / 24) * (min(abs(change), 2 * m[UNEVEN] + 0.02) - m[UNEVEN])
    m[PREVIOUS] = before


@compiled("b1(f8[::1], f8)")
def _is_beat(m: Array, rate_hz: float) -> bool:
    peak, since = m[PEAK], (m[PEAK_AT] - m[LAST_AT]) / rate_hz
    if peak <= 3.3 * m[FLOOR]:
        return False
    if m[FOUND] == 0:
        return True
    usual = m[MEAN] if m[MEAN] else 0.8
    if since < 0.2 or (since < min(0.4, 0.55 * usual) and peak < 0.55 * m[LAST]):
        return False
    share = 0.25 * min(LONGEST_S / since, 1) ** 2
    return bool(peak > max(share * m[LEVEL], min(1.6 * m[NOISE], 2 * share * m[LEVEL])))


@compiled("void(f8[::1], i8)")
def _accept(m: Array, tip: int) -> None:
    m[LEVEL] *= min(m[PEAK] / m[LEVEL], 1.5) ** 0.125
    m[LAST], m[LAST_AT], m[BEAT_AT], m[PENDING], m[PEAK] = m[PEAK], m[PEAK_AT], tip, 1, 0


@compiled("i8(f4[::1], i8, f8)")
def _tip(history: Array, peak_at: int, rate_hz: float) -> int:
    mask, side = len(history) - 1, int(0.05 * rate_hz)
    tip, best = peak_at, -1.0
    for time in range(max(peak_at - int(0.13 * rate_hz), side), peak_at + 1):
        flanks = (np.float64(history[time - side & mask]) + history[time + side & mask]) / 2
        height = abs(history[time & mask] - flanks)
        if height > best:
            tip, best = time, height
    return tip


@compiled(
    "void(f4[:, ::1], f4[:, ::1], f4[::1], f8[:, ::1], f8[::1], "
    "f4[:, ::1], f4[:, ::1], i8[::1], f8, i8, i8, i8)"
)
def _beats(
    wave: Array,
    band: Array,
    history: Array,
    shapes: Array,
    m: Array,
    features: Array,
    told: Array,
    cursor: Array,
    rate_hz: float,
    hop: int,
    column: int,
    hops: int,
) -> None:
    if cursor[0] == 0:
        m[:], shapes[:] = 0, 0
    mask, smoothing = len(wave) - 1, 1 / (1 + 0.022 * rate_hz)
    for index in range(hops):
        row, last = features[index, column : column + _WIDTH], cursor[0] + (index + 1) * hop - 1
        row[:], told[index] = 0, 0
        for time in range(last + 1 - hop, last + 1):
            history[time & len(history) - 1] = wave[time & mask, 0]
            m[SMOOTH] += smoothing * (np.float64(band[time & mask, 0]) ** 2 - m[SMOOTH])
            is_rising = m[SMOOTH] > m[POWER]
            m[POWER] += smoothing * (m[SMOOTH] - m[POWER])
            envelope = np.sqrt(m[POWER])
            memory_s = 0.25 if envelope < m[FLOOR] else 4.0
            m[FLOOR] += (envelope - m[FLOOR]) / min(rate_hz * memory_s, time + 1)
            is_found, tip = False, time
            wait_s = 0.1 if m[PEAK] > 0.7 * m[LEVEL] and m[FOUND] > 2 else 0.25
            if is_rising and envelope > m[PEAK]:
                m[PEAK], m[PEAK_AT] = envelope, time
            elif m[PEAK] and time - m[PEAK_AT] >= wait_s * rate_hz:
                tip = _tip(history, int(m[PEAK_AT]), rate_hz)
                if m[PENDING] and m[PEAK_AT] - m[LAST_AT] < 0.27 * rate_hz and m[PEAK] > m[LAST]:
                    m[BEFORE] += max(tip - m[BEAT_AT], 0) / rate_hz
                    _accept(m, tip)
                elif _is_beat(m, rate_hz):
                    is_found = True
                else:
                    m[NOISE] += (m[PEAK] - m[NOISE]) / 8
                    m[PEAK] = 0
            if is_found and m[FOUND] < 6 and m[PEAK] > 2.5 * m[LEVEL]:
                m[FOUND] = m[PENDING] = m[MEAN] = m[DESCRIBED] = 0
            after = max((tip - m[BEAT_AT]) / rate_hz, 0.15)
            if is_found and m[FOUND]:
                m[MEAN] += max(1 / m[FOUND], 1 / 6) * (min(after, 2 * LONGEST_S) - m[MEAN])
            least = max(0.4 * m[LEVEL], 0.55 * m[LAST] * (after < 0.45))
            is_coming = is_rising and envelope > least and time - m[LAST_AT] >= 0.27 * rate_hz
            if m[PENDING] and (is_found or is_coming or after >= LONGEST_S):
                _describe(history, time, shapes, m, rate_hz, after, row)
                told[index, AGE] = last - m[BEAT_AT]
                told[index, RATE] = 60 / m[MEAN] if m[MEAN] else 0
                m[PENDING] = 0
            if is_found:
                m[FOUND], m[BEFORE] = m[FOUND] + 1, min(after, LONGEST_S)
                if m[FOUND] == 1 or after > 2 * LONGEST_S:
                    m[LEVEL] = m[PEAK]
                _accept(m, tip)


def bind(
    space: Workspace,
    rate_hz: float,
    wave: Array,
    band: Array,
    state: tuple[Array, ...],
    features: Array,
    column: int,
    told: Array,
) -> Step:
    arguments = (wave, band, *state, features, told, space.cursor, rate_hz, space.hop, column)
    return lambda hops: _beats(*arguments, hops)
