import numpy as np
import pytest
from hypothesis import given, settings
from scipy.linalg import sqrtm

from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import bursts
from nervelane.kernels.ops.intake.feeder import Feeder
from tests.support.kernels import chunks, cuts, noise

TIMING = bursts.Timing(window=40, step=7, delay=11)


def tables(channels):
    """The covariance of `noise`, and limits that it stays well below."""
    covariance = np.cov(noise(4000, channels), rowvar=False)
    return covariance, 30 * np.trace(covariance) * np.eye(channels) / min(channels, 20) + 4 * covariance


def with_bursts(samples, channels):
    """Two bursts that overlap, one thirty times the size of the signal and one more again."""
    random, signal = np.random.default_rng(2), noise(samples, channels)
    for start, stop, size in ((50, 75, 1000), (60, 70, 8000)):
        signal[start:stop] += size * np.outer(
            random.standard_normal(stop - start), random.standard_normal(channels)
        )
    return signal


def rebuilt(backend, signal, timing=TIMING, directions=3, hop=5, max_hops=64, cut_at=()):
    channels = signal.shape[1]
    covariance, limits = tables(channels)
    space = Workspace(backend, hop, timing.window, max_hops)
    target = space.ring(channels)

    def build(source):
        return bursts.bind(
            space, timing, directions, limits, np.linalg.inv(covariance), (source, source, target)
        )

    feeder = Feeder(space, channels, build, live=max_hops == 1)
    list(feeder.run(100 * signal[: 2 * timing.step + hop]))  # An earlier signal must leave nothing behind.
    feeder.restart()
    return np.concatenate(
        [
            backend.download(target)[np.arange(first * hop, (first + count) * hop) & space.mask]
            for chunk in chunks(signal, cut_at)
            for first, count in feeder.run(chunk)
        ]
    )


def textbook(signal, timing):
    """With a full eigendecomposition, and the published reconstruction through a pseudo-inverse."""
    channels = signal.shape[1]
    covariance, limits = tables(channels)
    mixing, padded = sqrtm(covariance).real, np.vstack([np.zeros((timing.window, channels)), signal])
    result, matrix = np.zeros(signal.shape), np.eye(channels)
    for sample in range(len(signal)):
        if sample % timing.step == 0:
            window = padded[sample : sample + timing.window][:: -timing.stride][: timing.rows]
            variances, axes = np.linalg.eigh(window.T @ window / len(window))
            kept = axes[:, variances <= np.diag(axes.T @ limits @ axes)]
            before, matrix = matrix, mixing @ np.linalg.pinv(kept.T @ mixing) @ kept.T
        share = np.sin(np.pi / 2 * (sample % timing.step + 1) / timing.step) ** 2
        result[sample] = (share * matrix + (1 - share) * before) @ padded[
            sample + timing.window - timing.delay
        ]
    return result


@pytest.mark.parametrize(
    ("channels", "timing"),
    [(5, TIMING), (33, TIMING), (33, bursts.Timing(300, 30, 0)), (256, bursts.Timing(40, 30, 40))],
)
def test_agrees_with_the_published_method(backend, channels, timing):
    signal = with_bursts(150, channels)
    np.testing.assert_allclose(rebuilt(backend, signal, timing), textbook(signal, timing), atol=0.3)


def test_ordinary_and_flat_signal_is_only_delayed(backend):
    for signal in (noise(60, 7), np.zeros((60, 7), np.float32)):
        np.testing.assert_array_equal(rebuilt(backend, signal), np.vstack([np.zeros((11, 7)), signal[:-11]]))


def test_the_largest_values_that_are_admitted_stay_finite(backend):
    assert np.isfinite(rebuilt(backend, noise(30, 33, scale=1e9))).all()


@settings(max_examples=4)
@given(cut_at=cuts(100))
def test_any_chunking_gives_the_same_bits(backend, cut_at):
    signal = with_bursts(100, 5)
    whole = rebuilt(backend, signal, directions=2, max_hops=1)
    np.testing.assert_array_equal(rebuilt(backend, signal, directions=2, cut_at=cut_at), whole)
