import warnings

import numpy as np
import pytest
from sklearn.decomposition import FastICA

from nervelane.kernels.backends import twin
from nervelane.kernels.errors import DataError
from nervelane.kernels.ops import fastica
from nervelane.kernels.ops.fastica import ALGORITHMS, CONTRASTS, Options, decompose
from tests.support.kernels import CHANNEL_COUNTS


def mixture(channels, sources, samples=6000):
    random = np.random.default_rng(0)
    truth = random.laplace(size=(samples, sources))
    return truth, truth @ random.standard_normal((sources, channels)) + 100


def correlations(first, second):
    return np.corrcoef(first.T, second.T)[: first.shape[1], first.shape[1] :]


def best_correlations(first, second):
    return np.abs(correlations(first, second)).max(axis=1)


def beside_scikit_learn(backend, signal, start, options):
    """How far each row is from scikit-learn's, for the same whitened input and start, and the iterations."""
    white = np.linalg.qr(signal - signal.mean(axis=0))[0] * np.sqrt(len(signal))
    start = start / np.linalg.norm(start, axis=1, keepdims=True)
    found, iterations, _ = twin(backend, fastica.__name__).rotate(backend.upload(white), start, options)
    algorithm = options.algorithm.replace("symmetric", "parallel")
    limits = {"max_iter": options.max_iterations, "tol": options.tolerance}
    with warnings.catch_warnings(action="ignore"):
        oracle = FastICA(algorithm=algorithm, whiten=False, fun=options.contrast, w_init=start, **limits).fit(
            white
        )
    np.testing.assert_allclose(found @ found.T, np.eye(len(start)), atol=1e-7)
    return np.linalg.norm(found - oracle.components_, axis=1), iterations, oracle.n_iter_


@pytest.mark.parametrize("contrast", CONTRASTS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_takes_scikit_learns_path(backend, algorithm, contrast):
    start = np.random.default_rng(1).standard_normal((7, 7))
    options = Options(algorithm, contrast, 200, 1e-4)
    distances, iterations, expected = beside_scikit_learn(backend, mixture(7, 7, 3001)[1], start, options)
    assert iterations == expected
    assert distances.max() < 1e-3


@pytest.mark.gpu
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("rank", [1, 33, 96, 128, 130, 300, 600])
def test_every_shape_of_the_kernels_takes_the_same_step(algorithm, rank):
    from nervelane.kernels.backends import get_backend

    random = np.random.default_rng(rank)
    start = np.eye(rank) + 0.2 / np.sqrt(rank) * random.standard_normal((rank, rank))
    signal, options = random.laplace(size=(20 * rank + 503, rank)), Options(algorithm, "logcosh", 1, 0)
    assert beside_scikit_learn(get_backend("cuda"), signal, start, options)[0].max() < 5e-3


@pytest.mark.parametrize("channels", CHANNEL_COUNTS)
def test_finds_the_rank_and_the_sources_that_scikit_learn_finds(backend, channels):
    rank = min(channels, 12)
    truth, signal = mixture(channels, rank)
    found = decompose(backend, signal.astype(np.float32), seed=0)
    centred = signal - signal.mean(axis=0)
    sources = (signal - found.mean) @ found.unmixing.T
    assert found.converged
    assert found.unmixing.shape == (rank, channels)
    assert best_correlations(truth, sources).min() > 0.99
    assert best_correlations(FastICA(rank, random_state=0).fit_transform(signal), sources).min() > 0.999
    np.testing.assert_allclose(sources @ found.mixing.T, centred, atol=1e-3)


@pytest.mark.parametrize("contrast", CONTRASTS)
def test_a_huge_spike_becomes_a_component_of_its_own(backend, contrast):
    truth, signal = mixture(5, 4)
    signal[77, 2] += 1e4
    found = decompose(backend, signal, seed=0, contrast=contrast)
    assert best_correlations(truth, signal @ found.unmixing[1:].T).min() > 0.98


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_warm_start_is_quick_and_keeps_the_order_and_the_signs(backend, algorithm):
    signal = mixture(7, 7)[1]
    cold = decompose(backend, signal[:4000], seed=0)
    start = cold.unmixing[::-1] * np.array([1, -1, 1, 1, -1, 1, -1])[:, None]
    warm = decompose(backend, signal[2000:], seed=5, start=start, algorithm=algorithm)
    assert warm.iterations < cold.iterations
    assert np.diag(correlations(signal @ start.T, signal @ warm.unmixing.T)).min() > 0.98


@pytest.mark.parametrize(("before", "after"), [(4, 6), (6, 4)])
def test_a_warm_start_survives_a_change_of_rank(backend, before, after):
    truth = mixture(6, 6)[0]
    maps = np.random.default_rng(2).standard_normal((6, 6))
    start = decompose(backend, truth[:, :before] @ maps[:before], seed=0).unmixing
    signal = truth[:, :after] @ maps[:after]
    found = decompose(backend, signal, seed=0, start=start)
    assert len(found.unmixing) == after
    assert best_correlations(truth[:, :after], signal @ found.unmixing.T).min() > 0.99


def test_the_same_seed_gives_the_same_bits_in_any_memory_layout(backend):
    signal = mixture(7, 7)[1]
    first, second, other = (
        decompose(backend, x, seed=3) for x in (signal, signal, np.asfortranarray(signal))
    )
    np.testing.assert_array_equal(first.unmixing, second.unmixing)
    np.testing.assert_allclose(first.unmixing, other.unmixing, atol=1e-4)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("limit", [1, 6])
def test_says_when_it_has_not_converged(backend, algorithm, limit):
    found = decompose(
        backend, mixture(7, 7)[1], seed=0, max_iterations=limit, tolerance=0, algorithm=algorithm
    )
    assert (found.converged, found.iterations) == (False, limit)


def test_a_flat_signal_has_no_components(backend):
    assert decompose(backend, np.full((101, 3), 0.1), seed=0).mixing.shape == (3, 0)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_values_that_are_not_finite_are_refused(backend, value):
    with pytest.raises(DataError, match="NaN, inf"):
        decompose(backend, np.array([[1.0, 2], [3, value], [0, 1]]), seed=0)
