import numpy as np
import pytest

from nervelane.kernels.ops import course
from tests.support.kernels import CHANNEL_COUNTS, noise, per_window, windows


@pytest.mark.parametrize("channels", CHANNEL_COUNTS)
@pytest.mark.parametrize(("window", "hop", "parts"), [(2, 3, 2), (240, 10, 6), (1203, 41, 32)])
def test_agrees_with_the_definition(backend, channels, window, hop, parts):
    signal = noise(window + 5 * hop, channels)

    def bind(space, source, rows):
        return course.bind(space, parts, source, rows, 0)

    found = per_window(backend, bind, signal, (parts * (channels + 2),), window=window, hop=hop)
    x = windows(signal, window, hop)[:, window % parts :]
    logs = np.log(np.abs(x).reshape(len(x), parts, -1, channels).mean(axis=2) + course.LOG_FLOOR)
    levels = logs.mean(axis=2, keepdims=True)
    expected = np.concatenate([logs - levels, levels, levels - levels.mean(axis=1, keepdims=True)], axis=2)
    np.testing.assert_allclose(found, expected.reshape(len(x), -1), atol=1e-4)
