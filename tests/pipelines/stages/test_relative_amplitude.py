import numpy as np
import pytest
from scipy.stats import gmean

from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.relative_amplitude import RelativeAmplitude
from tests.support.kernels import CHANNEL_COUNTS, noise, per_window, windows


@pytest.mark.parametrize("channels", CHANNEL_COUNTS)
def test_it_is_the_log_share_of_the_geometric_mean_at_any_effort(backend, channels):
    signal, layout = noise(80, channels), Layout(tuple(map(str, range(channels))), 1000, 40, 20)
    x = windows(signal, 40, 20)
    sizes = np.abs(x).mean(axis=1), np.abs(np.diff(x, axis=1)).sum(axis=1)
    expected = np.hstack([np.log(size / gmean(size, axis=1, keepdims=True)) for size in sizes])

    def bind(space, source, rows):
        return RelativeAmplitude().bind(space, layout, {}, source, rows, 1)

    for effort in (1, 7):
        found = per_window(backend, bind, effort * signal, (1 + 2 * channels,), window=40, hop=20)
        np.testing.assert_allclose(found[:, 1:], expected, atol=1e-5)
