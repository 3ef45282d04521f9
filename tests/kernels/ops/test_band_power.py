import numpy as np
import pytest
from scipy.signal import periodogram

from nervelane.kernels.ops import band_power
from tests.support.kernels import CHANNEL_COUNTS, noise, per_window, windows

RATE_HZ = 200
BANDS_HZ = [(0, 4), (8, 13), (13.5, 100)]


def powers(backend, signal, window, hop):
    bins = [band_power.bin_range(low, high, RATE_HZ, window) for low, high in BANDS_HZ]

    def bind(space, source, rows):
        return band_power.bind(space, bins, source, rows, 0)

    return per_window(backend, bind, signal, (len(bins) * signal.shape[1],), window=window, hop=hop)


@pytest.mark.parametrize("channels", CHANNEL_COUNTS)
@pytest.mark.parametrize("window", [100, 117])
def test_agrees_with_scipy(backend, channels, window):
    signal = noise(260, channels) + 5000
    hz, density = periodogram(windows(signal, window, 40), RATE_HZ, "hann", axis=1)
    sums = [density[:, (hz >= low) & (hz < high) & (hz > 0)].sum(axis=1) for low, high in BANDS_HZ]
    expected = np.log(np.hstack(sums) * RATE_HZ / window)
    np.testing.assert_allclose(powers(backend, signal, window, 40), expected, atol=1e-5)


def test_a_sine_has_half_its_squared_amplitude(backend):
    signal = 6 * np.sin(2 * np.pi * 10 * np.arange(200) / RATE_HZ)[:, None]
    assert np.exp(powers(backend, signal, 200, 200)[0, 1]) == pytest.approx(18, rel=1e-5)
