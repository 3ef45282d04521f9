import numpy as np
import pytest
from sklearn.decomposition import FastICA

from nervelane.kernels.fastica import decompose
from tests.support.kernels import CHANNEL_COUNTS


def mixture(channels, sources):
    random = np.random.default_rng(0)
    truth = random.laplace(size=(6000, sources))
    return truth, truth @ random.standard_normal((sources, channels)) + 100


def best_correlations(first, second):
    return np.abs(np.corrcoef(first.T, second.T)[: first.shape[1], first.shape[1] :]).max(axis=1)


@pytest.mark.parametrize("channels", CHANNEL_COUNTS)
def test_finds_the_rank_and_the_sources_that_scikit_learn_finds(backend, channels):
    rank = min(channels, 12)
    truth, signal = mixture(channels, rank)
    found = decompose(backend, signal.astype(np.float32), seed=0)
    centred = signal - signal.mean(axis=0)
    sources = centred @ found.unmixing.T
    assert found.converged
    assert found.unmixing.shape == (rank, channels)
    assert best_correlations(truth, sources).min() > 0.99
    assert best_correlations(FastICA(rank, random_state=0).fit_transform(signal), sources).min() > 0.999
    np.testing.assert_allclose(sources @ found.mixing.T, centred, atol=1e-3)


def test_says_when_it_has_not_converged(backend):
    found = decompose(backend, mixture(7, 7)[1], seed=0, max_iterations=1)
    assert (found.converged, found.iterations) == (False, 1)


def test_a_flat_signal_has_no_components(backend):
    assert decompose(backend, np.ones((100, 3)), seed=0).mixing.shape == (3, 0)
