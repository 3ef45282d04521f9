import numpy as np
import pytest

from nervelane.kernels.ops import quality
from tests.support.kernels import CHANNEL_COUNTS, noise, per_window, windows


def judge(backend, signal, span, limits=None, rate_hz=1000):
    channels = signal.shape[1]
    limits = np.zeros((quality.LIMITS, channels), np.float32) if limits is None else limits
    flags = backend.zeros((3, channels), np.uint8)

    def bind(space, source, measures):
        return quality.bind(space, span, rate_hz, limits, source, measures, flags)

    measures = per_window(backend, bind, signal, (quality.MEASURES, channels), window=span, hop=span)
    return measures, backend.download(flags)


@pytest.mark.parametrize("channels", CHANNEL_COUNTS)
@pytest.mark.parametrize("span", [5, 203])
def test_level_clipping_and_stillness_agree_with_their_definitions(backend, channels, span):
    signal = np.clip(noise(3 * span, channels), -25, 30) + 20_000
    signal[span + span // 3 : 2 * span, 0] = 20_001
    measures, _ = judge(backend, signal, span)
    x = windows(signal, span, span)
    still = np.cumprod(x[:, -2::-1] == x[:, -1:], axis=1).sum(axis=1)
    np.testing.assert_array_equal(measures[:, quality.STILL], still)
    at_rail = (x == x.max(axis=1, keepdims=True)) | (x == x.min(axis=1, keepdims=True))
    counted = (at_rail[:, 1:] * np.where(np.diff(x, axis=1) == 0, 1, 0.5)).sum(axis=1)
    repeats = np.maximum(counted - 1, 0) * (np.ptp(x, axis=1) > 0)
    np.testing.assert_allclose(
        measures[:, quality.LEVEL], np.sqrt((np.diff(x, axis=1) ** 2).mean(axis=1)), rtol=1e-5
    )
    np.testing.assert_allclose(measures[:, quality.CLIPPED], repeats / span, rtol=1e-6)


def test_each_fault_sets_its_own_bit(backend):
    time_s = np.arange(250) / 1000
    signal = noise(250, 7, scale=10.0) + 20_000
    signal[:, 1] = 20_000
    signal[:, 2] = np.clip(signal[:, 2], 19_997, 20_003)
    signal[:, 3] += 100 * np.sin(2 * np.pi * 50 * time_s + 1)
    signal[:, 4] += 100 * np.sin(2 * np.pi * 60 * time_s)
    signal[:, 5] = noise(250, 1, scale=1000.0)[:, 0]
    signal[:, 6] += 5 * np.sin(2 * np.pi * 50 * time_s)  # There, but not swamping.
    limits = np.repeat(np.array([[100], [0.1], [1], [1], [1000], [0.5], [1]], np.float32), 7, axis=1)
    measures, flags = judge(backend, signal, 250, limits)
    bits = (quality.LOW_LEVEL, quality.CLIPPED, quality.MAINS_50, quality.MAINS_60, quality.LEVEL)
    assert flags[0].tolist() == [0, *(1 << bit for bit in bits), 0]
    assert measures[0, quality.MAINS_50, 3] == pytest.approx(100, rel=0.05)
    assert measures[0, quality.MAINS_60, 4] == pytest.approx(100, rel=0.05)
