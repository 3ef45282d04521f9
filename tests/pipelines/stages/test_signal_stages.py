import numpy as np
import pytest
from scipy.signal import butter, iirnotch, sosfilt

from nervelane.pipelines import read_recording, train
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.eeg import SimulatedEeg
from nervelane.pipelines.stages.filter import Filter
from nervelane.pipelines.stages.ica import Ica
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.reference import Reference
from nervelane.pipelines.stages.signal import TrainingSignal
from tests.support.models import altered, eeg, recipe, signal_of


def applied(backend, stage, signal, channels=SimulatedEeg.channels, rate_hz=250.0):
    """The output and the report of a stage that is fitted and run with no model or engine."""
    layout = Layout(tuple(channels), rate_hz, window=1, hop=1)
    data = TrainingSignal(backend, layout, 0, [signal.astype(np.float32)], [np.arange(0)])
    learned = stage.fit(data)
    output = data.through(lambda space, source, target: stage.bind(space, layout, learned, source, target))
    return output.segments[0], stage.describe(learned, layout)


def test_the_filter_is_scipys_butterworth_and_notch(backend):
    signal = signal_of(eeg())[:999]
    parts = [butter(3, 5, "highpass", fs=250, output="sos"), butter(3, 70, fs=250, output="sos")]
    expected = sosfilt(np.vstack([*parts, np.hstack(iirnotch(50, 25, 250))]), signal.astype(float), axis=0)
    found, _ = applied(backend, Filter(highpass_hz=5, lowpass_hz=70, order=3, notch_hz=(50,)), signal)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(("to", "columns"), [("average", slice(None)), (("c3", "C4.."), [6, 8])])
def test_referencing(backend, to, columns):
    signal = signal_of(eeg())[:100]
    expected = signal - signal[:, columns].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(applied(backend, Reference(to=to), signal)[0], expected, atol=1e-4)


@pytest.mark.parametrize("eye_name", ["Fp1", "VEOG", "EEG Fp1 Ref"])
def test_ica_removes_simulated_blinks_and_leaves_the_back_of_the_head(backend, eye_name):
    amplifier = SimulatedEeg()
    signal = signal_of(record(amplifier, 5))
    cleaned, report = applied(
        backend, Ica(max_iterations=50), signal, (eye_name, "X", *amplifier.channels[2:])
    )
    peaks = [sample for sample in amplifier.blink_samples if sample < len(signal)]
    assert (report["eye_channels"], len(report["removed"]), report["components"]) == ([eye_name], 1, 14)
    assert signal[peaks, 1].mean() > 150
    assert abs(cleaned[peaks, 1].mean()) < 10
    assert np.corrcoef(signal[:, -1], cleaned[:, -1])[0, 1] > 0.99


def test_ica_removes_real_blinks(backend, data):
    recording = read_recording(data / "eeg_mi/S001R01.edf")
    signal = sosfilt(butter(2, 1, "highpass", fs=160, output="sos"), signal_of(recording), axis=0)
    cleaned, report = applied(backend, Ica(), signal, recording.channels, 160.0)
    front = recording.channels.index("Fpz.")
    assert report["removed"]
    assert np.abs(cleaned[:, front]).max() < 0.5 * np.abs(signal[:, front]).max()


def test_with_nothing_removed_ica_changes_nothing(backend):
    signal = signal_of(eeg())[:, 5:]
    cleaned, report = applied(backend, Ica(), signal, SimulatedEeg.channels[5:])
    np.testing.assert_array_equal(cleaned, signal)
    assert report["removed"] == []


def test_ica_after_an_average_reference_with_flat_channels(backend):
    signal = signal_of(eeg()).copy()
    signal[:, 4:6] = 0
    stages = [{"stage": "filter", "highpass_hz": 1}, {"stage": "reference"}, {"stage": "ica"}]
    (report,) = train(recipe(signal=stages), [altered(eeg(), signal)], backend=backend.name).describe()[
        "fits"
    ]
    assert (report["components"], len(report["removed"])) == (12, 1)


def test_ica_that_does_not_converge_is_reported(backend):
    model = train(recipe(signal=[{"stage": "ica", "max_iterations": 2}]), [eeg()], backend=backend.name)
    assert model.describe()["warnings"] == ["FastICA did not converge in 2 iterations."]
