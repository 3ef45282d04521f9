"""The presets on real recordings."""

import pytest

from benchmarks.accuracy import emg_accuracy, imagery_accuracy
from nervelane.pipelines import predict, read_recording, train


@pytest.mark.parametrize(("participant", "least"), [("03", 0.83), ("05", 0.94)])
def test_emg(backend, data, participant, least):
    assert emg_accuracy(data, participant, "emg", backend.name) >= least


@pytest.mark.parametrize("subject", ["S001", "S007"])
def test_motor_imagery(backend, data, subject):
    assert imagery_accuracy(data, subject, backend.name) >= 0.93


def test_good_recordings_raise_no_false_alarms(data):
    files = sorted([*data.glob("emg_myo/*.npz"), *data.glob("emg_3dc/*.npz")])
    assert len(files) == 26
    for file in files:
        # The limits come from the training signal alone, so the quick preset stands for both.
        model = train("emg-classic", [read_recording(file, reps="0-3")], backend="cpu")
        states = [decision.state for decision in predict(model, read_recording(file), backend="cpu")]
        assert states.count("bad_signal") < 0.01 * len(states), file.name
