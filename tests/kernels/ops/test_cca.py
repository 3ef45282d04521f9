import numpy as np
import pytest
from scipy.linalg import subspace_angles

from nervelane.kernels.ops import cca, covariance
from tests.support.kernels import noise, per_window, windows

CYCLES, WINDOW = (0.04, 0.11, 0.2), 150


def scores(backend, signal, harmonics, bands=1):
    waves = cca.references(CYCLES, harmonics, WINDOW)

    def bind(space, source, rows):
        return cca.bind(space, waves, [source] * bands, rows, 1)

    return np.exp(per_window(backend, bind, signal, (4,), window=WINDOW, hop=50)[:, 1:]) - cca.FLOOR


def correlation(window, cycles, harmonics):
    """The square of the first canonical correlation, which is the cosine of the least angle."""
    kept = [n * cycles for n in range(1, harmonics + 1) if n * cycles < 0.475]
    waves = np.column_stack(
        [wave(2 * np.pi * each * np.arange(WINDOW)) for each in kept for wave in (np.sin, np.cos)]
    )
    return np.cos(subspace_angles(window - window.mean(axis=0), waves - waves.mean(axis=0)).min()) ** 2


@pytest.mark.parametrize(("channels", "harmonics", "bands"), [(1, 1, 1), (7, 3, 2), (64, 6, 1)])
def test_it_is_the_first_canonical_correlation(backend, channels, harmonics, bands):
    signal = (
        noise(300, channels)
        + np.float32(500)
        + 20 * np.sin(2 * np.pi * 0.11 * np.arange(300, dtype="f4"))[:, None]
    )
    expected = [
        [correlation(window, each, harmonics) for each in CYCLES] for window in windows(signal, WINDOW, 50)
    ]
    np.testing.assert_allclose(scores(backend, signal, harmonics, bands), expected, atol=1e-5)


def test_flat_and_repeated_channels_add_nothing(backend):
    signal = noise(200, 3)
    padded = np.column_stack([signal, signal[:, 0], np.full(200, 7.0)])
    np.testing.assert_allclose(scores(backend, padded, 2), scores(backend, signal, 2), atol=1e-5)
    np.testing.assert_allclose(scores(backend, np.zeros((200, 3)), 2), 0, atol=1e-9)


@pytest.mark.parametrize(("channels", "fixed"), [(1, 1), (20, 19)])
def test_templates_join_a_windows_covariance(backend, channels, fixed):
    signal, templates = noise(300, channels), noise(WINDOW, fixed, seed=1) + 9

    def bind(space, source, rows):
        return covariance.bind(space, source, rows, templates)

    found = per_window(
        backend, bind, signal, (channels + fixed,) * 2, window=WINDOW, hop=50, dtype=np.float64
    )
    expected = [np.cov(np.hstack([templates, window]).T, bias=True) for window in windows(signal, WINDOW, 50)]
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-8)
