import numpy as np
import pytest
from pyriemann.geometry.base import invsqrtm
from pyriemann.geometry.mean import mean_riemann
from pyriemann.geometry.tangentspace import tangent_space

from nervelane.kernels.ops import tangent
from tests.support.kernels import CHANNEL_COUNTS, noise, run

RIDGE = 1e-3


def covariances(count, channels, samples):
    return np.array([np.atleast_2d(np.cov(noise(samples, channels, seed).T)) for seed in range(count)])


def with_ridge(matrices):
    size = matrices.shape[1]
    return matrices + RIDGE * np.trace(matrices, axis1=1, axis2=2)[:, None, None] / size * np.eye(size)


def vectors(backend, matrices, whitener):
    rows = backend.upload(np.full((len(matrices), 2 + tangent.width(len(whitener))), np.nan, np.float32))
    step = tangent.bind(backend, whitener, RIDGE, backend.upload(matrices), rows, 1)
    run(backend, step, len(matrices))
    found = backend.download(rows)
    assert np.isnan(found[:, [0, -1]]).all(), "it wrote outside its columns"
    return found[:, 1:-1]


# 55 and 56 lie on either side of what fits in shared memory. With 20 samples, most sizes lack full rank.
@pytest.mark.parametrize("channels", [*CHANNEL_COUNTS, 2, 16, 55, 56])
@pytest.mark.parametrize("samples", [20, 400])
def test_agrees_with_pyriemann(backend, channels, samples):
    matrices = covariances(2, channels, samples)
    reference = with_ridge(covariances(5, channels, 400)).mean(axis=0)
    expected = tangent_space(with_ridge(matrices), reference)
    np.testing.assert_allclose(vectors(backend, matrices, invsqrtm(reference)), expected, atol=1e-5)


def test_equal_eigenvalues(backend):
    found = vectors(backend, np.array([np.e * np.eye(3) / (1 + RIDGE)]), np.eye(3))
    np.testing.assert_allclose(found, [[1, 0, 0, 1, 0, 1]], atol=1e-6)


def test_not_a_number_is_passed_on_without_an_error_or_a_hang(backend):
    assert np.isnan(vectors(backend, np.full((1, 4, 4), np.nan), np.eye(4))).all()


@pytest.mark.parametrize("channels", [1, 7, 33])
def test_the_reference_is_the_riemannian_mean(backend, channels):
    matrices = covariances(12, channels, 100) * np.logspace(-2, 2, 12)[:, None, None]
    expected = invsqrtm(mean_riemann(with_ridge(matrices)))
    found = tangent.fit_whitener(backend, matrices, RIDGE)
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
