"""Every real recording against its reference library."""

import sys
from collections import Counter

import edfio
import mne
import numpy as np
import pytest
import pyxdf
import scipy.io
from brainflow.board_shim import BoardIds, BoardShim
from brainflow.data_filter import DataFilter

from nervelane.pipelines import RecordingError, read_recording
from tests.pipelines.recordings.files import spans, whole


def assert_same_as_mne(recording, raw, picks, microvolts_per=1e6):
    assert list(recording.channels) == picks
    assert recording.rate_hz == raw.info["sfreq"]
    np.testing.assert_allclose(whole(recording), raw.get_data(picks).T * microvolts_per, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "pattern",
    ["eeg_mi/*.edf", "eeg_blinks/*.set", "formats/duplicate*.edf", "formats/*.vhdr", "formats/*.gdf"],
)
def test_annotated_files_match_mne(data, pattern):
    paths = sorted(data.glob(pattern))
    assert paths
    for path in paths:
        raw, recording = mne.io.read_raw(path, verbose="error"), read_recording(path)
        picks = [
            name for name, kind in zip(raw.ch_names, raw.get_channel_types(), strict=True) if kind == "eeg"
        ]
        # This GDF file gives no unit, and MNE passes its values on as they are.
        unknown = path.suffix == ".gdf"
        assert recording.unit == ("counts" if unknown else "uV")
        assert_same_as_mne(recording, raw, picks, 1 if unknown else 1e6)
        expected = []
        for note in raw.annotations:
            start, length = (round(note[key] * recording.rate_hz) for key in ("onset", "duration"))
            expected.append((start, start + (length if length > 1 else 0), note["description"]))
        assert spans(recording) == sorted(expected)


@pytest.mark.parametrize("name", ["test_bdf_stim_channel.bdf", "test_bin_raw.fif"])
def test_trigger_channels_match_mne(data, name):
    raw = mne.io.read_raw(data / "formats" / name, verbose="error")
    recording = read_recording(data / "formats" / name)
    assert_same_as_mne(recording, raw, raw.ch_names[:-1])
    assert spans(recording) == [(at, at, str(code)) for at, _, code in mne.find_events(raw, verbose="error")]


def test_channels_that_are_not_voltages_are_left_out_unless_named(data, caplog):
    path = data / "formats/test.vhdr"
    assert read_recording(path).other_columns == ("CP5", "CP6", "HL", "HR", "Vb", "ReRef")
    assert "not voltages: CP5" in caplog.text
    raw, everything = mne.io.read_raw(path, verbose="error"), read_recording(path, channels=["0-31"])
    assert list(everything.channels) == raw.ch_names
    np.testing.assert_allclose(whole(everything)[:, -1], raw.get_data("ReRef")[0], rtol=1e-6)


def test_a_unit_replaces_the_one_in_the_file(data):
    for name in ("formats/test.vhdr", "eeg_blinks/eeglab_data.set"):
        stated, given = (read_recording(data / name, channels=["0-3"], unit=unit) for unit in (None, "mV"))
        np.testing.assert_allclose(given.read(0, 99), stated.read(0, 99) * 1000, rtol=1e-6)


def test_mixed_rates_need_a_choice_and_match_edfio(data):
    path = data / "formats/test_uneven_samp.edf"
    with pytest.raises(RecordingError, match=r"at 100 Hz.* at 12.8 Hz.*--channels"):
        read_recording(path)
    for signal, microvolts in zip(edfio.read_edf(path).signals, (1e6, 1), strict=True):
        recording = read_recording(path, channels=[signal.label])
        assert recording.rate_hz == signal.sampling_frequency
        np.testing.assert_allclose(whole(recording)[:, 0], signal.data * microvolts, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", ["minimal.xdf", "empty_streams.xdf"])
def test_xdf_matches_pyxdf(data, name):
    streams = [s for s in pyxdf.load_xdf(data / "formats" / name)[0] if len(s["time_stamps"])]
    signal, markers = sorted(streams, key=lambda stream: isinstance(stream["time_series"], list))
    recording = read_recording(data / "formats" / name)
    assert recording.rate_hz == float(signal["info"]["nominal_srate"][0])
    np.testing.assert_array_equal(whole(recording), signal["time_series"])
    places = np.round((markers["time_stamps"] - signal["time_stamps"][0]) * recording.rate_hz)
    assert spans(recording) == [
        (at, at, text) for at, (text,) in zip(places, markers["time_series"], strict=True)
    ]


@pytest.mark.parametrize("ending", [".hea", ".dat", ""])
def test_wfdb_matches_wfdb(data, ending):
    import wfdb

    name = str(data / "ecg_mitbih/100_5min")
    record, notes, recording = wfdb.rdrecord(name), wfdb.rdann(name, "atr"), read_recording(name + ending)
    assert (list(recording.channels), recording.rate_hz) == (record.sig_name, record.fs)
    np.testing.assert_allclose(whole(recording), record.p_signal * 1000, rtol=1e-6)
    np.testing.assert_allclose(recording.read(1001, 1004), record.p_signal[1001:1004] * 1000, rtol=1e-6)
    labels = ["(N", *notes.symbol[1:]]  # The first mark is a change of rhythm, which its note names.
    assert spans(recording) == [(at, at, label) for at, label in zip(notes.sample, labels, strict=True)]


def test_wfdb_says_what_to_install(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "wfdb", None)
    with pytest.raises(RecordingError, match=r"pip install 'nervelane\[wfdb\]'"):
        read_recording(data / "ecg_mitbih/100_5min.hea")


def test_labelled_archives_match_numpy(data):
    paths = [*data.glob("emg_myo/*.npz"), *data.glob("emg_3dc/*.npz")]
    assert len(paths) == 26
    for path in paths:
        archive, recording = dict(np.load(path)), read_recording(path)
        assert (recording.rate_hz, recording.unit) == (archive["fs"], "counts")
        np.testing.assert_array_equal(whole(recording), archive["x"])
        assert recording.classes == tuple(archive["class_names"])
        lengths = [trial.stop - trial.start for trial in recording.trials]
        classes = [recording.classes.index(trial.label) for trial in recording.trials]
        np.testing.assert_array_equal(np.repeat(classes, lengths), archive["label"])
        np.testing.assert_array_equal(
            np.repeat([t.repetition for t in recording.trials], lengths), archive["rep"]
        )
        assert list(recording.breaks) == list(np.flatnonzero(np.diff(archive["segment"])) + 1)


def test_archives_with_markers_match_numpy(data):
    paths = [*data.glob("eeg_p300/*.npz"), *data.glob("eeg_ssvep/*.npz")]
    assert len(paths) == 4
    for path in paths:
        archive, recording = np.load(path), read_recording(path)
        assert (recording.channels, recording.rate_hz) == (tuple(archive["channels"]), archive["fs"])
        np.testing.assert_allclose(whole(recording), archive["x"] * archive["scale_uv"], rtol=1e-6)
        markers = archive["marker"]
        assert spans(recording) == [(at, at, str(markers[at])) for at in np.flatnonzero(markers)]
        assert recording.breaks == ()


@pytest.mark.parametrize("trial", ["Train", "Test"])
def test_matlab_matches_scipy(data, trial, tmp_path):
    path = data / f"emg_hd/001-Session1{trial}-001.mat"
    with pytest.raises(RecordingError, match="--rate"):
        read_recording(path)
    variables = scipy.io.loadmat(path, simplify_cells=True)
    step_mv, sequence = variables["p"]["lsbmV"], variables["p"]["sequence"]
    rows = [f"{5 * place}\t5\t{gesture}" for place, gesture in enumerate(sequence, 1)]
    (events := tmp_path / "events.tsv").write_text("\n".join(["onset\tduration\ttrial_type", *rows]))
    recording = read_recording(path, rate_hz=1000, channels=["0-63"], unit=f"{step_mv} mV", events=events)
    np.testing.assert_allclose(whole(recording), variables["raw"][:, :64] * step_mv * 1000, rtol=1e-6)
    assert spans(recording) == [(5000 * n, 5000 * n + 5000, str(g)) for n, g in enumerate(sequence, 1)]


def test_openbci_matches_numpy(data):
    path = data / "formats/openbci_v6_first4s.txt"
    recording = read_recording(path)
    assert recording.channels == tuple(f"EXG Channel {number}" for number in range(8))
    assert (recording.rate_hz, recording.unit, recording.breaks) == (250, "uV", ())
    np.testing.assert_array_equal(
        whole(recording), np.loadtxt(path, delimiter=",", skiprows=5, usecols=range(1, 9))
    )


def test_brainflow_matches_brainflow(data):
    path = data / "formats/brainflow_synthetic_first250.csv"
    recording, board = read_recording(path), BoardShim.get_board_descr(BoardIds.SYNTHETIC_BOARD)
    assert (recording.rate_hz, recording.unit) == (board["sampling_rate"], "uV")
    np.testing.assert_array_equal(whole(recording), DataFilter.read_file(str(path))[board["eeg_channels"]].T)


def test_muse_matches_numpy(data):
    path = data / "formats/muse_first5s.csv"
    table, recording = np.loadtxt(path, delimiter=",", skiprows=1), read_recording(path)
    assert recording.channels == ("TP9", "AF7", "AF8", "TP10", "Right AUX")
    assert (recording.rate_hz, recording.unit) == (256, "uV")
    np.testing.assert_array_equal(whole(recording), table[:, 1:6])
    assert spans(recording) == [(at, at, f"{table[at, 6]:g}") for at in np.flatnonzero(table[:, 6])]


def test_events_become_trials_to_train_on(data):
    recording = read_recording(data / "formats/MI128.gdf", labels=["774=a", "780=b"], event_duration_s=3)
    assert Counter((t.label, t.stop - t.start) for t in recording.trials) == {("a", 384): 20, ("b", 384): 20}
