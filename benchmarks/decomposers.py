"""Peers of `decompose`: its own method in plain NumPy, and a published decomposer."""

import sys
from types import SimpleNamespace

import numpy as np
from scipy.ndimage import maximum_filter1d

from nervelane.kernels.backends.cpu import CpuBackend
from nervelane.kernels.ops import pulses
from nervelane.kernels.ops.pulses import cpu


def numpy_backend():
    """A back end on which the search takes the same steps, each as whole-array NumPy and SciPy."""
    steps = {"prepared": cpu.prepared, "sources": cpu.sources, "whitening": cpu.whitening}
    own = {"peaks": _peaks, "choose": _choose, "means": _means, "peel": _peel, "shared": _shared}
    sys.modules[f"{pulses.__name__}.numpy"] = SimpleNamespace(**steps, **own, __spec__=None)
    backend = CpuBackend()
    backend.name = "numpy"
    return backend


def swarm(signal, rate_hz):
    """What swarm-contrastive-decomposition finds with its defaults, on a GPU if there is one."""
    import torch
    from scd.config.structures import Config, set_random_seed
    from scd.train import train_model

    set_random_seed(0)
    config = Config(
        sampling_frequency=round(rate_hz), high_pass_cutoff=20, low_pass_cutoff=500, verbose_mode=False
    )
    _, firings = train_model(torch.tensor(signal, dtype=torch.float32, device=config.device), config)
    return [each.cpu().numpy() for each in firings]


def _peaks(values, reach, margin, heights, places):
    values, size = np.ascontiguousarray(values.T), reach + 1
    tops = np.where(values == maximum_filter1d(values, 2 * reach + 1), values, 0)
    tops[:, : -(-margin // size) * size] = tops[:, (values.shape[1] - margin) // size * size :] = 0
    bins = tops[:, : heights.shape[1] * size].reshape(*heights.shape, size)
    heights[:], places[:] = bins.max(axis=2).clip(0), bins.argmax(axis=2) + size * np.arange(heights.shape[1])


def _choose(heights, places, taught_places, taught_weights, own, sizes, count, weights, scores):
    shares = taught_weights * (places == taught_places)
    heights[:] = (
        (heights - shares * own[places] / sizes[: len(heights), None].clip(1e-9))
        / np.maximum(1 - shares, 0.5)
    ).clip(0)
    rank = count or pulses.SURE_PULSES
    least = np.partition(heights, -rank, axis=1)[:, -rank, None]
    chosen, squares, cut = (heights >= least) & (heights > 0), heights**2, least**2 / 2
    if not count:
        for _ in range(pulses.SPLIT_STEPS):
            sides = (squares > cut, (squares <= cut) & (squares > 0))
            high, low = ((squares * side).sum(axis=1) / side.sum(axis=1).clip(1) for side in sides)
            cut = (high + low)[:, None] / 2
        chosen = squares > cut
        near, far = (((squares - centre[:, None]) ** 2 * chosen).sum(axis=1) for centre in (high, low))
        scores[:, :2] = np.c_[np.sqrt(cut), (far - near) / np.maximum(far, near).clip(1e-30)]
    scores[:, pulses.COUNT] = chosen.sum(axis=1)
    weights[:] = chosen / scores[:, pulses.COUNT, None].clip(1)


def _stretches(signal, width):
    return np.lib.stride_tricks.sliding_window_view(signal.reshape(-1), width)[:: signal.shape[1]]


def _means(signal, places, weights, back, found):
    stretches = _stretches(signal, found.shape[1])
    for row, at, own in zip(found, places, weights, strict=True):
        row[:] = own[own > 0] @ stretches[at[own > 0] - back]


def _peel(signal, places, weights, shapes, back, bin_samples):
    for shape, at, own in zip(shapes.reshape(len(shapes), -1, signal.shape[1]), places, weights, strict=True):
        for start in at[own > 0] - back:
            signal[start : start + len(shape)] -= shape


def _shared(places, weights, bin_samples, most_lag, found):
    owners, times = np.nonzero(weights)[0], places[weights > 0]
    order = np.argsort(times)
    owners, times, lags = owners[order], times[order], 2 * most_lag + 1
    for train in range(len(found)):
        own = times[owners == train]
        firsts, lasts = (
            np.searchsorted(times, own - most_lag),
            np.searchsorted(times, own + most_lag, "right"),
        )
        counts = lasts - firsts
        near = np.arange(counts.sum()) + np.repeat(firsts - np.cumsum(counts) + counts, counts)
        cells = owners[near] * lags + times[near] - np.repeat(own, counts) + most_lag
        table = np.bincount(cells, minlength=len(found) * lags).reshape(-1, lags)
        found[train] = (table[:, 2:] + table[:, 1:-1] + table[:, :-2]).max(axis=1)
