import numpy as np
import pytest
from hypothesis import given
from scipy.signal import butter, iirnotch, sosfilt

from nervelane.kernels.ops import iir
from tests.support.kernels import CHANNEL_COUNTS, cuts, noise, through


def filtered(backend, sos, signal, **how):
    return through(backend, lambda space, source, target: iir.bind(space, sos, source, target), signal, **how)


@pytest.mark.parametrize("channels", CHANNEL_COUNTS)
@pytest.mark.parametrize("order", [1, 3, 12])
def test_agrees_with_scipy(backend, channels, order):
    sos = np.vstack(
        [butter(order, (20, 300), "bandpass", fs=1000, output="sos"), np.hstack(iirnotch(50, 30, 1000))]
    )
    signal = noise(333, channels)
    expected = sosfilt(sos, signal.astype(np.float64), axis=0)
    np.testing.assert_allclose(filtered(backend, sos, signal), expected, rtol=1e-6, atol=1e-6)


@given(cut_at=cuts(300))
def test_any_chunking_gives_the_same_bits(backend, cut_at):
    sos, signal = butter(5, 20, "highpass", fs=1000, output="sos"), noise(300, 7)
    np.testing.assert_array_equal(
        filtered(backend, sos, signal, cut_at=cut_at), filtered(backend, sos, signal)
    )


def test_a_graph_for_each_hop_gives_the_same_bits(backend):
    sos, signal = butter(4, 20, "highpass", fs=1000, output="sos"), noise(299, 33)
    np.testing.assert_array_equal(
        filtered(backend, sos, signal, hop=13, max_hops=1), filtered(backend, sos, signal)
    )


@pytest.mark.parametrize("sections", [1, 6, 9, 11, 24])
@pytest.mark.parametrize("samples", [100, 333])
def test_long_chunks_give_the_same_bits_as_short_ones(backend, sections, samples):
    sos, signal = butter(sections, (20, 300), "bandpass", fs=1000, output="sos"), noise(1000, 35)
    found = filtered(backend, sos, signal, max_hops=samples)
    np.testing.assert_array_equal(found, filtered(backend, sos, signal, max_hops=7))
    np.testing.assert_allclose(found, sosfilt(sos, signal.astype(np.float64), axis=0), rtol=1e-6, atol=1e-6)


def test_a_launch_that_the_cores_share_gives_the_same_bits(backend):
    sos, signal = butter(4, 20, "highpass", fs=1000, output="sos"), noise(1300, 530)
    found = filtered(backend, sos, signal, max_hops=1000)
    np.testing.assert_array_equal(found, filtered(backend, sos, signal, max_hops=100))


def test_a_slow_highpass_on_a_large_offset_keeps_a_small_signal(backend):
    sos = butter(4, 0.5, "highpass", fs=2048, output="sos")
    signal = (20_000 + 10 * np.sin(np.arange(40_000) / 30))[:, None].astype(np.float32)
    error = filtered(backend, sos, signal, max_hops=8192) - sosfilt(sos, signal.astype(np.float64), axis=0)
    assert np.abs(error[20_000:]).max() < 1e-3
