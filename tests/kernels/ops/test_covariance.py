import numpy as np
import pytest
from sklearn.covariance import empirical_covariance

from nervelane.kernels.ops import covariance
from tests.support.kernels import CHANNEL_COUNTS, noise, per_window, windows


@pytest.mark.parametrize("channels", CHANNEL_COUNTS)
@pytest.mark.parametrize("window", [9, 128, 301])
def test_agrees_with_scikit_learn_whatever_the_offset(backend, channels, window):
    signal = noise(window + 30, channels) + 20_000
    found = per_window(
        backend, covariance.bind, signal, (channels, channels), window=window, hop=8, dtype=np.float64
    )
    expected = [empirical_covariance(x) for x in windows(signal, window, 8)]
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-8)
