"""Kernels that keep the sums of past hops must answer as if they had summed the whole window."""

import numpy as np
import pytest
from hypothesis import given
from sklearn.covariance import empirical_covariance

from nervelane.kernels.backends import cpu_parallel, cpu_parts
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import covariance, hudgins, quality
from nervelane.kernels.ops.intake.feeder import Feeder
from tests.support.kernels import cuts, noise, per_window, windows

CHANNELS, HOP = 9, 16


def bind_hudgins(space, source, rows):
    return hudgins.bind(space, source, rows, 0, 1.0, False)


def bind_quality(space, source, rows):
    limits, flags = np.zeros((quality.LIMITS, CHANNELS), np.float32), space.rows(CHANNELS, dtype=np.uint8)
    return quality.bind(space, space.window, 1000, limits, source, rows, flags)


KERNELS = pytest.mark.parametrize(
    ("bind", "shape", "dtype"),
    [
        (bind_hudgins, (4 * CHANNELS,), np.float32),
        (bind_quality, (quality.MEASURES, CHANNELS), np.float32),
        (covariance.bind, (CHANNELS, CHANNELS), np.float64),
    ],
    ids=["hudgins", "quality", "covariance"],
)


def clipped(samples, seed=0):
    return np.clip(noise(samples, CHANNELS, seed), -25, 30)


@KERNELS
@pytest.mark.parametrize("window", [64, 65, 66, 71])
@given(cut_at=cuts(160))
def test_a_window_has_the_bits_that_it_has_alone(backend, bind, shape, dtype, window, cut_at):
    signal, options = clipped(160), {"window": window, "hop": HOP, "dtype": dtype}
    found = per_window(backend, bind, signal, shape, cut_at=cut_at, **options)
    alone = np.vstack([np.zeros((-window % HOP, CHANNELS), np.float32), signal[-window:]])
    np.testing.assert_array_equal(found[-1:], per_window(backend, bind, alone, shape, max_hops=1, **options))


@KERNELS
def test_launches_that_the_cores_share_give_the_same_bits(backend, bind, shape, dtype, monkeypatch):
    signal, options = clipped(40 * HOP), {"window": 71, "hop": HOP, "dtype": dtype}
    expected = per_window(backend, bind, signal, shape, max_hops=1, **options)
    monkeypatch.setattr(cpu_parts, "_LEAST_SHARED_VALUES", 0)
    monkeypatch.setattr(cpu_parallel, "THREADS", 3)
    found = per_window(backend, bind, signal, shape, max_hops=17, cut_at=[2 * HOP], **options)
    np.testing.assert_array_equal(found, expected)


@KERNELS
def test_nothing_is_kept_across_a_restore_at_the_same_sample(backend, bind, shape, dtype):
    def fed(signal):
        space = Workspace(backend, HOP, 64, 1)
        rows = space.rows(*shape, dtype=dtype)
        feeder = Feeder(space, CHANNELS, lambda source: bind(space, source, rows))
        list(feeder.run(signal))
        return feeder, rows

    signal = clipped(7 * HOP)
    feeder, rows = fed(clipped(6 * HOP, seed=1))
    feeder.restore(fed(signal[:-HOP])[0].snapshot())
    list(feeder.run(signal[-HOP:]))
    np.testing.assert_array_equal(backend.download(rows), backend.download(fed(signal)[1]))


@pytest.mark.parametrize("window", [17, 18, 64, 71])
def test_covariances_of_a_drifting_signal_agree_with_scikit_learn(backend, window):
    signal = noise(160, CHANNELS) + np.linspace(20_000, 21_000, 160, dtype=np.float32)[:, None]
    shape = (CHANNELS, CHANNELS)
    found = per_window(backend, covariance.bind, signal, shape, window=window, hop=HOP, dtype=np.float64)
    expected = [empirical_covariance(x) for x in windows(signal, window, HOP)]
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize("hop", [1, 5, 16])
def test_level_and_clipping_of_overlapping_windows_agree_with_their_definitions(backend, hop):
    signal = np.round(noise(200, CHANNELS, scale=1.0))
    found = per_window(backend, bind_quality, signal, (quality.MEASURES, CHANNELS), window=50, hop=hop)
    x = windows(signal, 50, hop)
    steps = np.diff(x, axis=1)
    at_rail = (x == x.max(axis=1)[:, None]) | (x == x.min(axis=1)[:, None])
    # A sample at a rail counts whole if it repeats the one before, and else half. Any signal has two halves.
    repeats = np.maximum((at_rail[:, 1:] * np.where(steps == 0, 1, 0.5)).sum(axis=1) - 1, 0)
    np.testing.assert_allclose(found[:, quality.LEVEL], np.sqrt((steps**2).mean(axis=1)), rtol=1e-5)
    np.testing.assert_allclose(found[:, quality.CLIPPED], repeats / 50, rtol=1e-6)
