import numpy as np
import pytest

from nervelane.kernels.ops import hudgins
from tests.support.kernels import CHANNEL_COUNTS, noise, per_window, windows


def features(backend, signal, window, hop, threshold=0.0, log=False):
    def bind(space, source, rows):
        return hudgins.bind(space, source, rows, 0, threshold, log)

    return per_window(backend, bind, signal, (4 * signal.shape[1],), window=window, hop=hop)


@pytest.mark.parametrize("channels", CHANNEL_COUNTS)
@pytest.mark.parametrize(
    ("window", "hop", "threshold"), [(4, 3, 0.0), (50, 25, 0.0), (203, 41, 20.0), (1500, 7, 0.0)]
)
def test_agrees_with_the_definitions(backend, channels, window, hop, threshold):
    signal = noise(window + 5 * hop, channels)
    x = windows(signal, window, hop)
    step = np.diff(x, axis=1)
    large = np.abs(step) >= threshold
    expected = np.hstack(
        [
            np.abs(x).mean(axis=1),
            ((x[:, 1:] * x[:, :-1] < 0) & large).sum(axis=1),
            ((step[:, 1:] * step[:, :-1] < 0) & (large[:, 1:] | large[:, :-1])).sum(axis=1),
            np.abs(step).sum(axis=1),
        ]
    )
    np.testing.assert_allclose(features(backend, signal, window, hop, threshold), expected, rtol=1e-5)


def test_a_worked_example(backend):
    signal = np.array([[1], [-2], [3], [3], [-1]], np.float32)
    np.testing.assert_allclose(features(backend, signal, 5, 5), [[2, 3, 1, 12]])
    np.testing.assert_allclose(
        features(backend, signal, 5, 5, log=True), [[np.log(2), 3, 1, np.log(12)]], rtol=1e-5
    )


def test_full_scale_integers_do_not_overflow(backend):
    signal = np.tile(np.array([[32767], [-32768]], np.int16), (50, 1))
    np.testing.assert_allclose(
        features(backend, signal, 100, 100), [[32767.5, 99, 98, 99 * 65535]], rtol=1e-6
    )
