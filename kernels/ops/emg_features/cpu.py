"""A family takes one window of one channel, and writes its values in the order that plan.py gives.

They share one file with the kernel that calls them, since Numba's cache watches only that.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import register_jitable

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.emg_features import FLOOR, SPACING, TAPS, TINY, Tables, plan

_part: Callable[[Callable[..., Any]], Callable[..., Any]] = register_jitable(error_model="numpy", _nrt=False)


@_part
def _differences(x: Array) -> tuple[float, ...]:
    """The sums of squares of a signal and of its first and second differences, and the sizes of those two."""
    squares = step_squares = bend_squares = steps = bends = before = 0.0
    for t in range(len(x)):
        step = x[t] - x[t - 1] if t > 0 else 0.0
        bend = step - before if t > 1 else 0.0
        squares += x[t] * x[t]
        step_squares += step * step
        bend_squares += bend * bend
        steps += abs(step)
        bends += abs(bend)
        before = step
    return squares, step_squares, bend_squares, steps, bends


@_part
def _moments(x: Array) -> tuple[float, ...]:
    """The mean, and the second, third and fourth moments about it."""
    n, mean, second, third, fourth = len(x), 0.0, 0.0, 0.0, 0.0
    for t in range(n):
        mean += x[t]
    mean /= n
    for t in range(n):
        gap = x[t] - mean
        second += gap * gap
        third += gap * gap * gap
        fourth += gap * gap * gap * gap
    return mean, second / n, third / n, fourth / n


@_part
def _sums(x: Array, order: int, threshold: float, wamp_threshold: float, out: Array) -> None:
    n = len(x)
    squares, step_squares, bend_squares, steps, bends = _differences(x)
    mean, variance, third, fourth = _moments(x)
    area = roots = logarithms = powers = peak = crossings = turns = jumps = before = 0.0
    for t in range(n):
        size, step = abs(x[t]), x[t] - x[t - 1] if t > 0 else 0.0
        area += size
        roots += np.sqrt(size)
        logarithms += np.log(size + FLOOR)
        powers += size**order
        peak = max(peak, size)
        crossings += (t > 0) & (x[t] * x[t - 1] < 0) & (abs(step) >= threshold)
        turns += (step * before < 0) & (max(abs(step), abs(before)) >= threshold)
        jumps += abs(step) > wamp_threshold
        before = step
    mobility = np.sqrt(step_squares / (squares + TINY))
    found = (
        area / n,  # MAV
        crossings,  # ZC
        turns,  # SSC
        steps,  # WL
        np.log10(steps + FLOOR),  # MFL
        roots / n,  # MSR
        jumps,  # WAMP
        np.sqrt(squares / n),  # RMS
        area,  # IAV
        np.sqrt(step_squares / (n - 1)),  # DASDV
        variance,  # VAR
        np.exp(logarithms / n),  # LD
        steps / (n - 1),  # MAVFD
        peak,  # MPK
        third / (variance + TINY) ** 1.5,  # SKEW
        fourth / (variance + TINY) ** 2,  # KURT
        np.sqrt(squares * step_squares / (bend_squares + TINY)),  # PAP
        np.sqrt(step_squares / n),  # MZP
        powers / n,  # TM
        squares,  # ISD
        mobility**2 / (bend_squares + TINY),  # COR
        step_squares / n,  # MDIFF
        np.log(area + FLOOR) / n,  # MLK
        squares / n,  # ACT
        mobility,  # MOB
        np.sqrt(bend_squares * squares) / (step_squares + TINY),  # COMP
        mean,  # MEAN
        bends,
    )
    for slot in range(len(found)):
        out[slot] = found[slot]


@_part
def _descriptors(x: Array) -> tuple[float, ...]:
    squares, step_squares, bend_squares, steps, bends = _differences(x)
    gaps = len(x) - 1
    m0 = 10 * (np.sqrt(squares) / gaps) ** 0.1
    m2, m4 = 10 * (step_squares / gaps) ** 0.05, 10 * (bend_squares / gaps) ** 0.05
    sparseness = np.sqrt(abs((m0 - m2) * (m0 - m4))) / (m0 + TINY)
    irregularity = m2 / (np.sqrt(m0 * m4) + TINY)
    return m0, abs(m0 - m2), abs(m0 - m4), sparseness, irregularity, np.sqrt(steps / (bends + TINY))


@_part
def _tdpsd(x: Array, logarithms: Array, out: Array) -> None:
    for t in range(len(x)):
        logarithms[t] = np.log(x[t] * x[t] + SPACING)
    plain, logged = _descriptors(x), _descriptors(logarithms[: len(x)])
    for slot in range(len(plain)):
        one, other = np.log(plain[slot] + FLOOR), np.log(logged[slot] + FLOOR)
        out[slot] = -2 * one * other / (one * one + other * other + TINY)


@_part
def _burg(forward: Array, orders: int, backward: Array, model: Array, out: Array) -> None:
    """At each order, forward[t] meets backward[t - order], so both can change in place."""
    n = len(forward)
    for t in range(n):
        backward[t] = forward[t]
    for order in range(1, orders + 1):
        product = energy = 0.0
        for t in range(order, n):
            ahead, behind = forward[t], backward[t - order]
            product += ahead * behind
            energy += ahead * ahead + behind * behind
        reflection = -2 * product / (energy + TINY)
        for t in range(order, n):
            ahead, behind = forward[t], backward[t - order]
            forward[t], backward[t - order] = ahead + reflection * behind, behind + reflection * ahead
        for lag in range(1, order // 2 + 1):
            near, far = model[lag], model[order - lag]
            model[lag], model[order - lag] = near + reflection * far, far + reflection * near
        model[order] = reflection
    cepstrum = backward
    for order in range(1, orders + 1):
        cepstrum[order] = -model[order]
        for lag in range(1, order):
            cepstrum[order] -= (1 - lag / order) * model[lag] * cepstrum[order - lag]
        out[order - 1], out[orders + order - 1] = model[order], cepstrum[order]


@_part
def _slopes(x: Array, segments: int, out: Array) -> None:
    before = 0.0
    for segment in range(segments):
        start, stop, size = segment * len(x) // segments, (segment + 1) * len(x) // segments, 0.0
        for t in range(start, stop):
            size += abs(x[t])
        size /= stop - start
        if segment > 0:
            out[segment - 1] = size - before
        before = size


@_part
def _periodogram(x: Array, fourier: Array, real: Array, imaginary: Array) -> float:
    """Leaves each bin's power in `real`, and returns their sum."""
    bins, span, total = fourier.shape[1] // 2, 1, 0.0
    for index in range(2 * bins):
        t = int(fourier[2, index])
        real[index], imaginary[index] = x[t] / len(x) if t < len(x) else 0.0, 0.0
    while span <= bins:
        stride = bins // span
        for index in range(bins):
            place = index & (span - 1)
            low = 2 * index - place
            high, cosine, sine = low + span, fourier[0, place * stride], fourier[1, place * stride]
            turned_real = real[high] * cosine + imaginary[high] * sine
            turned_imaginary = imaginary[high] * cosine - real[high] * sine
            real[high], imaginary[high] = real[low] - turned_real, imaginary[low] - turned_imaginary
            real[low] += turned_real
            imaginary[low] += turned_imaginary
        span *= 2
    for index in range(bins):
        real[index] = real[index] ** 2 + imaginary[index] ** 2
        total += real[index]
    return total


@_part
def _spectrum(power: Array, total: float, order: int, bin_hz: float, bands: Array, out: Array) -> None:
    below = median = centre = moment = 0.0
    for index in range(len(power)):
        below += power[index]
        median += (below <= total / 2) & (total > TINY)
        centre += power[index] * index
        moment += power[index] * (index * bin_hz) ** order
    out[0], out[1] = median * bin_hz, centre * bin_hz / (total + TINY)
    out[2], out[3] = total / len(power), moment
    for band in range(len(bands)):
        size = 0.0
        for index in range(bands[band, 0], bands[band, 1]):
            size += np.sqrt(power[index])
        out[4 + band] = (size / max(bands[band, 1] - bands[band, 0], 1)) ** (2 / 3)


@_part
def _describe_level(energy: Array, out: Array) -> None:
    """`energy` holds the squares of one level's coefficients."""
    mean, variance, _, _ = _moments(energy)
    total, entropy = mean * len(energy) + FLOOR, 0.0
    for t in range(len(energy)):
        entropy -= energy[t] / total * np.log(energy[t] / total + TINY)
    out[0], out[1] = np.log(total), np.log(variance + FLOOR)
    out[2], out[3] = np.log(_differences(energy)[3] + FLOOR), entropy


@_part
def _wavelets(x: Array, levels: int, filters: Array, work: Array, out: Array) -> None:
    energy = work[1, work.shape[1] // 2 :]
    for level in range(1, levels + 1):
        n = len(x)
        smooth = work[level % 2, : (n + TAPS - 1) // 2]
        for index in range(len(smooth)):
            low = high = 0.0
            for tap in range(TAPS):
                t = 2 * index + 1 - tap
                while t < 0 or t >= n:  # Mirrored at both ends.
                    t = -1 - t if t < 0 else 2 * n - 1 - t
                low += filters[0, tap] * x[t]
                high += filters[1, tap] * x[t]
            smooth[index], energy[index] = low, high * high
        x = smooth
        _describe_level(energy[: len(x)], out[4 * (levels + 1 - level) :])
    for index in range(len(x)):
        energy[index] = x[index] * x[index]
    _describe_level(energy[: len(x)], out)


@_part
def _l_scale(x: Array, gaps: Array) -> float:
    n, total = len(x), 0.0
    for one in range(n):  # Each sample has a sum of its own, which lets the inner loop use vectors.
        gaps[one], value = 0.0, x[one]
        for other in range(one):
            gaps[other] += abs(value - x[other])
    for one in range(n):
        total += gaps[one]
    return total / n / (n - 1)


@_part
def _entropy(x: Array, size: int, tolerance: float, fuzzy: bool) -> float:
    """Compares all stretches of `size` samples, and the same ones with a sample more."""
    variance = _moments(x)[1] + TINY
    reach, softness = tolerance * np.sqrt(variance), -1 / (tolerance * variance)
    count, shorter, longer = len(x) - size, 0.0, 0.0
    for one in range(count):
        for other in range(one):
            total = least = most = x[one] - x[other]
            if not fuzzy and abs(total) > reach:
                continue
            for t in range(1, size + 1):
                if t == size:
                    shorter += _likeness(least, most, total / size, reach, softness, fuzzy)
                gap = x[one + t] - x[other + t]
                total, least, most = total + gap, min(least, gap), max(most, gap)
            longer += _likeness(least, most, total / (size + 1), reach, softness, fuzzy)
    return float(np.log(shorter / longer if longer > TINY else 0.5 * count * (count - 1)))


@_part
def _likeness(least: float, most: float, mean: float, reach: float, softness: float, fuzzy: bool) -> Any:
    if fuzzy:
        return np.exp(softness * max(most - mean, mean - least) ** 2)
    return 1.0 if max(most, -least) <= reach else 0.0


@compiled(
    "void(f4[:, ::1], f4[:, ::1], f8[:, ::1], f8[:, ::1], i4[:, ::1], f8[:, ::1], f8[::1], f8[:, ::1], "
    "i8[::1], i8, i8)"
)
def _emg_features(
    source: Array,
    values: Array,
    jobs: Array,
    fourier: Array,
    bands: Array,
    wavelet: Array,
    x: Array,
    work: Array,
    cursor: Array,
    hop: int,
    hops: int,
) -> None:
    mask, channels = source.shape[0] - 1, source.shape[1]
    for task in range(hops * channels * len(jobs)):
        channel = task % channels
        job = jobs[task // channels % len(jobs)]
        index = task // channels // len(jobs)
        family = int(job[0])
        order = int(job[2])
        out = values[index, int(job[1]) * channels + channel :: channels]
        start = cursor[0] + (index + 1) * hop - len(x)
        for t in range(len(x)):
            x[t] = source[(start + t) & mask, channel]
        if family == plan.SUMS:
            _sums(x, order, job[3], job[4], out)
        elif family == plan.TDPSD:
            _tdpsd(x, work[0], out)
        elif family == plan.BURG:
            _burg(x, order, work[0], work[1], out)
        elif family == plan.SLOPES:
            _slopes(x, order, out)
        elif family == plan.SPECTRUM:
            total = _periodogram(x, fourier, work[0], work[1])
            _spectrum(work[0, : fourier.shape[1] // 2], total, order, job[3], bands, out)
        elif family == plan.WAVELETS:
            _wavelets(x, order, wavelet, work, out)
        elif family == plan.L_SCALE:
            out[0] = _l_scale(x, work[0])
        else:
            out[0] = _entropy(x, order, job[3], family == plan.FUZZY_ENTROPY)


@_part
def _log_distance(first: float, second: float, chord: float) -> Any:
    return np.log(np.sqrt((first - second) ** 2 + first * second * chord**2) + FLOOR)


@compiled("void(f4[:, ::1], i4[:, ::1], i8, i8, i8, i8, i8)")
def _phasor(
    values: Array, pairs: Array, channels: int, size: int, difference: int, target: int, hops: int
) -> None:
    count = pairs.shape[1]
    for pair in range(count):
        one, other = pairs[0, pair], pairs[1, pair]
        chord = 2 * np.sin(np.pi * (other - one) / channels)
        for index in range(hops):
            row = values[index]
            of_sizes = _log_distance(np.float64(row[size + one]), np.float64(row[size + other]), chord)
            of_steps = _log_distance(
                np.float64(row[difference + one]), np.float64(row[difference + other]), chord
            )
            row[target + pair], row[target + count + pair] = of_sizes, of_sizes - of_steps


def bind(space: Workspace, tables: Tables, room: int, source: Array, values: Array) -> Step:
    arguments = (
        source,
        values,
        *tables,
        np.zeros(space.window),
        np.zeros((2, room)),
        space.cursor,
        space.hop,
    )
    return lambda hops: _emg_features(*arguments, hops)


def bind_phasor(pairs: Array, channels: int, size: int, difference: int, target: int, values: Array) -> Step:
    return lambda hops: _phasor(values, pairs, channels, size, difference, target, hops)
