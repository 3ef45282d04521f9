import numpy as np
import pytest

from nervelane import pipelines as nl
from nervelane.kernels.backends import get_backend
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.units.tracking import Tracks, track
from tests.support.grids import agreement, decomposed, firings_of, small_grid

RATE, ROUTE, CPU = 2048, Route(np.arange(16), np.ones(16), 16), get_backend("cpu")


def steady(grid, seconds, effort=0.3):
    return grid.contract(np.full(seconds * RATE, effort))


def played(model, tracks, signal):
    pipeline = nl.Pipeline(model, backend="cpu")
    pipeline.track(model.id, tracks.packed())
    return firings_of(pipeline.push(signal))


def test_units_keep_their_names_through_a_change_that_the_trained_filters_dont_survive(backend):
    found, truth = decomposed()
    model, grid = found.model, small_grid(2, change_per_min=0.4)
    own = {name: np.argmax([agreement(each, one) for one in truth]) for name, each in found.firings.items()}
    tracks = trained = Tracks.of(model)
    for _ in range(8):
        tracks = track(model, tracks, steady(grid, 15), ROUTE, backend, 5)
    # On so small a grid, one weak unit comes to look like a strong one.
    own = {name: own[name] for name, state in zip(own, tracks.states, strict=True) if state == "followed"}
    assert len(own) >= len(truth) - 1
    last, start = steady(grid, 8), 120 * RATE
    truth = [np.array([at - start for at in each if at > start + 0.12 * RATE]) for each in grid.firings]

    def scores(firings):
        return [agreement(firings.get(name, []), truth[number]) for name, number in own.items()]

    assert min(scores(played(model, tracks, last))) > 0.9 > np.median(scores(played(model, trained, last)))


def test_a_unit_that_isnt_recruited_is_silent_and_keeps_its_filter():
    model = decomposed()[0].model
    trained, weak = Tracks.of(model), small_grid(3)
    light = track(model, trained, steady(weak, 14, 0.05), ROUTE, CPU, 5)
    recruited = sum(map(bool, weak.firings))
    assert light.states == ("followed",) * recruited + ("silent",) * (len(trained.states) - recruited)
    np.testing.assert_array_equal(light.filters[recruited:], trained.filters[recruited:])
    resting = track(model, trained, steady(small_grid(3), 14, 0.0), ROUTE, CPU, 5)
    assert set(resting.states) == {"silent"} and resting.packed() == trained.packed()


def test_under_another_muscle_the_units_are_lost_and_not_sent_until_they_are_back():
    model, strange = decomposed()[0].model, steady(small_grid(4, person=2), 14)
    lost = track(model, Tracks.of(model), strange, ROUTE, CPU, 5)
    assert set(lost.states) == {"lost"} and played(model, lost, strange[: 3 * RATE]) == {}
    assert set(track(model, lost, steady(small_grid(4), 14), ROUTE, CPU, 5).states) == {"followed"}


def test_a_faulty_signal_is_refused():
    model, signal = decomposed()[0].model, steady(small_grid(4), 8)
    signal[RATE:, 3] = 0
    with pytest.raises(nl.TrainingError, match=r"Mend ch4 \(flat\)"):
        track(model, Tracks.of(model), signal, ROUTE, CPU, 5)
