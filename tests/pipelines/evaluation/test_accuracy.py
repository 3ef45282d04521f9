"""The presets on real recordings."""

import zlib

import pytest

from benchmarks.accuracy import emg_accuracy, hd_accuracy, imagery_accuracy
from benchmarks.artifacts import imagery_trials
from benchmarks.paradigms import p300_auc, ssvep_accuracy
from benchmarks.selections import ssvep_score
from nervelane.pipelines import predict, read_recording, train
from nervelane.pipelines.stages.ica import Ica


@pytest.mark.parametrize(("participant", "least"), [("03", 0.85), ("05", 0.94)])
def test_emg(backend, data, participant, least):
    assert emg_accuracy(data, participant, "emg", backend.name) >= least


def test_emg_hd(backend, data):
    assert hd_accuracy(data, "emg-hd", backend.name) >= 0.99


@pytest.fixture(scope="module")
def shared_components():
    """ICA doesn't depend on the hop, so models of the same runs share one fit."""
    fit, fits = Ica.fit, {}

    def fit_once(stage, signal):
        key = (stage, signal.backend.name, signal.seed, *(zlib.crc32(part) for part in signal.segments))
        if key not in fits:
            fits[key] = fit(stage, signal)
        return fits[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Ica, "fit", fit_once)
        yield


@pytest.mark.parametrize("subject", ["S001", "S007"])
def test_motor_imagery(backend, data, shared_components, subject):
    assert imagery_accuracy(data, subject, backend.name) >= 0.93


@pytest.mark.slow
def test_cleaning_costs_motor_imagery_at_most_3_of_135_trials(backend, data, shared_components):
    # With a fifth of the preset's windows, to be quick. The benchmark has them all.
    without, with_cleaning = (imagery_trials(data, each, backend.name, hop_ms=500) for each in (False, True))
    assert with_cleaning >= without - 3 > 110


def test_ssvep_finds_its_frequencies_and_the_trials(backend, data):
    accuracy, frequencies = ssvep_accuracy(data, backend.name)
    assert accuracy >= 0.95
    assert frequencies == [pytest.approx([30, 20], abs=0.1)] * 2


def test_ssvep_with_rest_from_one_session_to_the_next(backend, data):
    found = ssvep_score(data, "p1", backend.name)
    assert found.trial_accuracy >= 0.85
    assert (found.selections.right >= 18, found.selections.wrong, found.selections.false_selections) == (
        True,
        0,
        0,
    )


def test_p300(backend, data):
    assert p300_auc(data, backend.name) >= 0.73


@pytest.mark.slow
def test_good_recordings_raise_no_false_alarms(data):
    files = sorted([*data.glob("emg_myo/*.npz"), *data.glob("emg_3dc/*.npz")])
    assert len(files) == 26
    for file in files:
        # The limits come from the training signal alone, so the quick preset stands for both.
        model = train("emg-classic", [read_recording(file, reps="0-3")], backend="cpu")
        states = [decision.state for decision in predict(model, read_recording(file), backend="cpu")]
        assert states.count("bad_signal") < 0.01 * len(states), file.name
