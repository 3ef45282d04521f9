"""The EMG features by their definitions, in NumPy, SciPy and PyWavelets, on one window of one channel."""

import math
import warnings
from itertools import pairwise

import numpy as np
import pywt
from scipy import stats
from scipy.spatial.distance import pdist

FLOOR = 1e-10


def rms(x):
    return np.sqrt(np.mean(x**2))


def energy(x):
    return np.sum(x**2)


def length(x):
    return np.abs(np.diff(x)).sum()


def mobility(x):
    return np.sqrt(energy(np.diff(x)) / energy(x))


def of_time(x, settings):
    n, step, bend = len(x), np.diff(x), np.diff(x, 2)
    large = np.abs(step) >= settings.threshold
    edges = np.arange(settings.segments + 1) * n // settings.segments
    return {
        "MAV": np.abs(x).mean(),
        "ZC": np.sum((np.abs(np.diff(np.sign(x))) == 2) & large),
        "SSC": np.sum((np.abs(np.diff(np.sign(step))) == 2) & (large[1:] | large[:-1])),
        "WL": length(x),
        "LS": np.sort(x) @ np.linspace(-1, 1, n) / n,
        "MFL": np.log10(length(x)),
        "MSR": np.sqrt(np.abs(x)).mean(),
        "WAMP": np.sum(np.abs(step) > settings.wamp_threshold),
        "RMS": rms(x),
        "IAV": np.abs(x).sum(),
        "DASDV": rms(step),
        "VAR": x.var(),
        "LD": stats.gmean(np.abs(x)),
        "MAVFD": np.abs(step).mean(),
        "MAVSLP": np.diff([np.abs(x[start:stop]).mean() for start, stop in pairwise(edges)]),
        "MPK": np.abs(x).max(),
        "SKEW": stats.skew(x),
        "KURT": stats.kurtosis(x) + 3,
        "PAP": np.sqrt(energy(x)) / mobility(step),
        "MZP": np.sqrt(energy(step) / n),
        "TM": np.mean(np.abs(x) ** settings.tm_order),
        "ISD": energy(x),
        "COR": energy(step) / energy(bend) / energy(x),
        "MDIFF": energy(step) / n,
        "MLK": np.log(np.abs(x).sum()) / n,
        "ACT": energy(x) / n,
        "MOB": mobility(x),
        "COMP": mobility(step) / mobility(x),
        "MEAN": x.mean(),
    }


def of_tdpsd(x):
    def descriptors(y):
        gaps = len(y) - 1
        roots = np.sqrt([energy(y) / gaps**2, energy(np.diff(y)) / gaps, energy(np.diff(y, 2)) / gaps])
        m0, m2, m4 = 10 * roots**0.1
        sparseness, ratio = np.sqrt(abs((m0 - m2) * (m0 - m4))) / m0, np.sqrt(length(y) / length(np.diff(y)))
        return np.log(np.abs([m0, m0 - m2, m0 - m4, sparseness, m2 / np.sqrt(m0 * m4), ratio]))

    one, other = descriptors(x), descriptors(np.log(x**2 + np.finfo(float).eps))
    fused = -2 * one * other / (one**2 + other**2)
    return dict(zip(("M0", "M2", "M4", "SPARSI", "IRF", "WLF"), fused, strict=True))


def burg(x, order):
    """The polynomial, with each order's errors found afresh by convolution."""
    polynomial = np.ones(1)
    for _ in range(order):
        longer = np.append(polynomial, 0)
        forward, backward = np.convolve(x, longer, "valid"), np.convolve(x, longer[::-1], "valid")
        polynomial = longer - 2 * (forward @ backward) / (energy(forward) + energy(backward)) * longer[::-1]
    return polynomial


def of_models(x, order):
    polynomial = burg(x, order)
    # The cepstrum of an all-pole filter is the sum of its poles' powers.
    cepstrum = [np.sum(np.roots(polynomial) ** power).real / power for power in range(1, order + 1)]
    return {"AR": polynomial[1:], "CC": cepstrum, "AR9": burg(x, 9)[1:]}


def of_spectrum(x, rate_hz, order):
    padded = 2 ** math.ceil(math.log2(len(x)))
    size, hz = np.abs(np.fft.rfft(x, padded))[:-1] / len(x), np.fft.rfftfreq(padded, 1 / rate_hz)[:-1]
    bands = [band for band in pairwise((20, 92, 163, 235, 305, 378, 450)) if band[1] < rate_hz / 2]
    return {
        "MDF": hz[np.searchsorted(np.cumsum(size**2), energy(size) / 2, "right")],
        "MNF": np.average(hz, weights=size**2),
        "MNP": np.mean(size**2),
        "SM": size**2 @ hz**order,
        "DFTR": [size[(hz > low) & (hz < high)].mean() ** (2 / 3) for low, high in bands],
    }


def of_wavelets(x, rate_hz):
    with warnings.catch_warnings(action="ignore"):  # The deepest levels are all margin.
        levels = [part**2 for part in pywt.wavedec(x, "sym8", level=int(math.log2(rate_hz / 4)))]
    return {
        "WENG": [np.log(level.sum() + FLOOR) for level in levels],
        "WV": [np.log(level.var() + FLOOR) for level in levels],
        "WWL": [np.log(length(level) + FLOOR) for level in levels],
        "WENT": [stats.entropy(level) for level in levels],
    }


def of_entropies(x, dimension, tolerance):
    longer = np.lib.stride_tricks.sliding_window_view(stats.zscore(x), dimension + 1)
    both = (longer[:, :-1], longer)
    matches = [np.sum(pdist(part, "chebyshev") <= tolerance) for part in both]
    centred = [pdist(part - part.mean(axis=1, keepdims=True), "chebyshev") for part in both]
    likeness = [np.exp(-(distances**2) / tolerance).sum() for distances in centred]
    return {
        "SAMPEN": np.log(matches[0] / matches[1] if matches[1] else math.comb(len(longer), 2)),
        "FUZZYEN": np.log(likeness[0] / likeness[1]),
    }


def phasor(window, size, step_size):
    arrows = np.exp(2j * np.pi * np.arange(window.shape[1]) / window.shape[1])
    tips = [arrows * [measure(x) for x in window.T] for measure in (size, step_size)]
    of_sizes, of_steps = (pdist(np.column_stack([tip.real, tip.imag])) for tip in tips)
    return np.log(np.concatenate([of_sizes, of_sizes / of_steps]))


def by_definition(window, rate_hz, settings):
    """Each feature's values, (kinds × channels,), for a window of (samples, channels)."""
    channels = [
        of_time(x, settings)
        | of_tdpsd(x)
        | of_models(x, settings.ar_order)
        | of_spectrum(x, rate_hz, settings.sm_order)
        | of_wavelets(x, rate_hz)
        | of_entropies(x, settings.entropy_dimension, settings.entropy_tolerance)
        for x in window.T
    ]
    return {name: np.transpose([found[name] for found in channels]).ravel() for name in channels[0]} | {
        "RMSPHASOR": phasor(window, rms, lambda x: rms(np.diff(x))),
        "WLPHASOR": phasor(window, length, lambda x: length(np.diff(x))),
    }
