import numpy as np
import pytest
from scipy import stats

from benchmarks.envelope import step_response
from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops import envelope
from nervelane.kernels.ops.envelope import Belief
from nervelane.pipelines.stages.envelope import BayesianEnvelope
from tests.support.kernels import noise, per_window


def filtered(backend, belief, tops, signal, hop=1, **options):
    """The amplitudes, and the last chances."""
    spaces = []

    def bind(space, source, rows):
        spaces.append(space)
        return envelope.bind(space, belief, np.array(tops, float), source, rows, 1)

    rows = per_window(backend, bind, signal, (len(tops) + 1,), window=hop, hop=hop, **options)
    assert np.isnan(rows[:, 0]).all()
    [chances] = [state for state in spaces[0].states if state.shape == (len(tops), belief.levels)]
    return rows[:, 1:], backend.download(chances)


def as_markov_chain(belief, top, samples):
    """The forward algorithm, with a matrix of transitions and SciPy's densities."""
    count = belief.levels
    moves = belief.drift * (np.eye(count, k=1) + np.eye(count, k=-1))
    moves = (1 - belief.jump) * (moves + np.diag(1 - moves.sum(axis=0))) + belief.jump / count
    amplitudes, chances, found = top * np.arange(1, count + 1) / count, np.full(count, 1 / count), []
    sizes = np.minimum(np.abs(samples.astype(float)), 4 * top)[:, None]
    for density in (stats.norm if belief.gaussian else stats.laplace).pdf(sizes, scale=amplitudes):
        chances = moves @ chances * density
        chances /= chances.sum()
        found.append(amplitudes[chances.argmax()])
    return found, chances


def test_a_worked_example(backend):
    signal = np.array([[0.1], [-0.1], [0.9], [0.9]], np.float32)
    amplitudes, chances = filtered(backend, Belief(4, 0.1, 0.01, False), [1], signal)
    np.testing.assert_array_equal(amplitudes[:, 0], [0.25, 0.25, 0.5, 0.5])
    np.testing.assert_allclose(chances[0], [0.1003, 0.3859, 0.3102, 0.2037], atol=1e-4)


@pytest.mark.parametrize(
    ("levels", "gaussian", "hop"), [(2, False, 1), (33, True, 7), (64, False, 40), (256, True, 35)]
)
def test_agrees_with_the_forward_algorithm_in_any_chunks(backend, levels, gaussian, hop):
    belief, tops = Belief(levels, 0.02, 1e-4, gaussian), [50, 200, 3]
    signal = noise(280, 3) * np.repeat(np.float32([0.2, 3, 0, 1]), 70)[:, None]
    amplitudes, chances = filtered(backend, belief, tops, signal, hop)
    for channel, top in enumerate(tops):
        expected, last = as_markov_chain(belief, top, signal[:, channel])
        np.testing.assert_allclose(amplitudes[:, channel], expected[hop - 1 :: hop], rtol=1e-6)
        np.testing.assert_allclose(chances[channel], last, rtol=1e-9, atol=1e-200)
    live = filtered(backend, belief, tops, signal, hop, max_hops=1, cut_at=(3, 3, 150))
    np.testing.assert_array_equal(live[0], amplitudes)
    np.testing.assert_array_equal(live[1], chances)


def test_it_recovers_from_an_enormous_sample(backend):
    signal = np.full((300, 1), 0.5, np.float32)
    signal[10] = 1e9
    amplitudes, _ = filtered(backend, Belief(8, 0.01, 1e-6, True), [1], signal)
    assert amplitudes[[9, 10, 299], 0].tolist() == [0.5, 1, 0.5]


@pytest.mark.parametrize("factor", [10, 4, 2])
def test_it_follows_a_step_sooner_than_an_rms_window_that_is_as_steady(factor):
    ripple, _, ours, of_rms = step_response(BayesianEnvelope(), factor, get_backend("cpu"), trials=20)
    assert ripple < 0.06
    assert 0 < ours[0] < of_rms[0] and 0 < ours[1] < of_rms[1]
