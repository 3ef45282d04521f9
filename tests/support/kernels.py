"""Runs one kernel over a whole signal, in chunks, as the live path and training do."""

from itertools import pairwise

import numpy as np
from hypothesis import strategies as st

from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.intake.feeder import Feeder, as_floats

CHANNEL_COUNTS = (1, 7, 33, 256)


def noise(samples, channels, seed=0, scale=30.0):
    """Correlated channels of different sizes."""
    random = np.random.default_rng(seed)
    own = random.standard_normal((samples, channels)) * random.uniform(0.3, 1.5, channels)
    return (scale * (own + 0.5 * random.standard_normal((samples, 1)))).astype(np.float32)


def cuts(samples):
    """Places at which to cut a signal. Equal ones give empty chunks."""
    return st.lists(st.integers(0, samples), max_size=12).map(sorted)


def chunks(signal, cut_at=()):
    return [as_floats(signal[start:stop]) for start, stop in pairwise([0, *cut_at, len(signal)])]


def through(backend, bind, signal, *, outputs=None, hop=1, max_hops=64, cut_at=()):
    """The output of a kernel from ring to ring. With `max_hops` of 1 it runs as a captured graph."""
    space = Workspace(backend, hop, hop, max_hops)
    target = space.ring(outputs or signal.shape[1])
    feeder = Feeder(space, signal.shape[1], lambda source: bind(space, source, target), live=max_hops == 1)
    pieces = [
        backend.download(target)[np.arange(first * hop, (first + count) * hop) & space.mask]
        for chunk in chunks(signal, cut_at)
        for first, count in feeder.run(chunk)
    ]
    return np.concatenate(pieces)


def per_window(backend, bind, signal, shape, *, window, hop, dtype=np.float32, max_hops=3, cut_at=()):
    """A window kernel's row for each of `windows(signal, window, hop)`."""
    space = Workspace(backend, hop, window, max_hops)
    rows = backend.upload(np.full((max_hops, *shape), np.nan, dtype))
    feeder = Feeder(space, signal.shape[1], lambda source: bind(space, source, rows), live=max_hops == 1)
    pieces = [
        backend.download(rows)[:count] for chunk in chunks(signal, cut_at) for _, count in feeder.run(chunk)
    ]
    return np.concatenate(pieces)[-(-window // hop) - 1 :]


def windows(signal, window, hop):
    """(windows, samples, channels) in float64: every full window that ends with a hop."""
    ends = [end for end in range(hop, len(signal) + 1, hop) if end >= window]
    return np.array([signal[end - window : end] for end in ends], np.float64)


def run(backend, step, hops):
    program = backend.program(step, live=False)
    program.launch(hops)
    program.wait()


def scores(backend, bind, features, classes):
    """A classifier kernel's output for rows of features."""
    result = backend.upload(np.full((len(features), classes), np.nan, np.float32))
    run(backend, bind(backend.upload(features.astype(np.float32)), result), len(features))
    return backend.download(result)
