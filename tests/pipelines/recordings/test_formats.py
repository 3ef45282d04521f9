"""What the real recordings don't cover of EDF, MATLAB, NumPy, WFDB and the formats that MNE reads."""

import sys
import tracemalloc

import edfio
import mne
import numpy as np
import pytest
import scipy.io

from nervelane.pipelines import RecordingError, read_recording
from nervelane.pipelines.recordings import recording as recording_module
from nervelane.pipelines.recordings.formats import edf, xdf_chunks
from tests.pipelines.recordings.files import Xdf, simulated_emg, spans, whole, write_edf

SIGNAL, _, _ = simulated_emg()


@pytest.mark.parametrize("ending", [".edf", ".bdf"])
@pytest.mark.parametrize("large_record_bytes", [1, 1 << 16])
def test_any_stretch_of_edf_matches_edfio(tmp_path, monkeypatch, ending, large_record_bytes):
    monkeypatch.setattr(edf, "_LARGE_RECORD_BYTES", large_record_bytes)
    signals = {
        name: (SIGNAL[:, n], 200, unit)
        for n, (name, unit) in enumerate(zip("abc", ["uV", "mV", "nV"], strict=True))
    }
    path = write_edf(tmp_path / f"a{ending}", {**signals, "SpO2": (range(6), 1, "%")}, [(1.5, 2, "fermé")])
    oracle = (edfio.read_bdf if ending == ".bdf" else edfio.read_edf)(path)
    expected = np.column_stack([signal.data for signal in oracle.signals[:3]]) * [1, 1e3, 1e-3]
    recording = read_recording(path, targets=["SpO2"])
    assert recording.read(0, 1).dtype == (np.float32 if ending == ".edf" else np.float64)
    for start, stop in [(0, 1200), (199, 201), (400, 600), (7, 7)]:
        np.testing.assert_allclose(recording.read(start, stop), expected[start:stop], rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(whole(read_recording(path, channels=["b"])), expected[:, 1:2], rtol=1e-6)
    np.testing.assert_allclose(recording.read_targets(399, 401)[:, 0], [1, 2], atol=1e-3)
    assert spans(recording) == [(300, 700, "fermé")]


def test_the_gaps_of_edf_d_become_breaks(tmp_path):
    path = write_edf(
        tmp_path / "a.edf", {"a": (SIGNAL[:600, 0], 200, "uV")}, [(0.5, None, "x"), (2.5, None, "y")]
    )
    path.write_bytes(
        path.read_bytes().replace(b"EDF+C", b"EDF+D").replace(b"+2\x14", b"+7\x14").replace(b"+2.5", b"+7.5")
    )
    recording = read_recording(path)
    assert (recording.breaks, spans(recording)) == ((400,), [(100, 100, "x"), (500, 500, "y")])


def test_edf_that_is_cut_off_gives_its_whole_records(tmp_path, caplog):
    path = write_edf(tmp_path / "a.edf", {"a": (SIGNAL[:, 0], 200, "uV")})
    expected = edfio.read_edf(path, lazy_load_data=False).signals[0].data[:800]
    path.write_bytes(path.read_bytes()[:-401])
    np.testing.assert_allclose(whole(read_recording(path))[:, 0], expected, rtol=1e-6)
    assert "cut off. Its first 4 s are read" in caplog.text


@pytest.mark.parametrize("ending", [".edf", ".bdf", ".xdf"])
def test_memory_does_not_grow_with_the_length(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(recording_module, "BLOCK_VALUES", 1 << 13)
    monkeypatch.setattr(xdf_chunks, "_PIECE_BYTES", 1 << 15)
    peaks, sizes = [], []
    for seconds in (2, 20):
        signal, path = np.tile(SIGNAL[:250, :2], (seconds, 128)), tmp_path / f"{seconds}{ending}"
        if ending == ".xdf":
            Xdf().stream(1, "a", "EEG", 256, 250, "float32").signal(1, 0, 250, signal, len(signal)).save(path)
        else:
            write_edf(path, {f"E{n}": (column, 250, "uV") for n, column in enumerate(signal.T)})
        read_recording(path)  # What is imported doesn't count.
        tracemalloc.start()
        assert sum(map(len, read_recording(path).blocks())) == len(signal)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        sizes.append(path.stat().st_size)
    assert peaks[1] - peaks[0] < (sizes[1] - sizes[0]) / 8


def ninapro():
    moves = np.repeat([0, 1, 0, 1, 0, 2, 0, 0], 150)
    repetitions = np.repeat([0, 1, 0, 2, 0, 1, 0, 0], 150)
    columns = {"stimulus": np.roll(moves, -20), "repetition": np.roll(repetitions, -20)}
    columns |= {"restimulus": moves, "rerepetition": repetitions}
    variables = {name: column[:, None].astype(np.int8) for name, column in columns.items()}
    return {"emg": SIGNAL, "glove": SIGNAL[:, :2] * 2, "frequency": np.array([[200.0]]), **variables}


def test_ninapro_needs_no_flags(tmp_path):
    scipy.io.savemat(path := tmp_path / "S1.mat", ninapro())
    recording = read_recording(path)
    np.testing.assert_array_equal(whole(recording), SIGNAL)
    assert recording.rate_hz == 200
    labelled = [(trial.start, trial.label, trial.repetition) for trial in recording.trials]
    assert labelled == [
        *[(0, "rest", 0), (150, "1", 0), (300, "rest", 1), (450, "1", 1)],
        *[(600, "rest", 0), (750, "2", 0), (900, "rest", 0)],
    ]
    assert read_recording(path, label_column="stimulus").trials[1] == (130, 280, "1", 0)
    second = read_recording(path, targets=["glove"], reps="1")
    assert second.targets == ("glove[0]", "glove[1]")
    np.testing.assert_array_equal(second.read_targets(0, second.samples), SIGNAL[300:600, :2] * 2)


def test_ninapro_labels_that_are_one_sample_short(tmp_path, caplog):
    variables = {name: a[:-1] if name.startswith("re") else a for name, a in ninapro().items()}
    scipy.io.savemat(path := tmp_path / "S1.mat", variables)
    np.testing.assert_array_equal(whole(read_recording(path)), SIGNAL[:-1])
    assert '1200 samples of "emg", but 1199' in caplog.text


def test_other_matlab_variables_are_named(tmp_path):
    variables = {"left": SIGNAL, "rec": {"right": -SIGNAL.T, "Fs": 500, "y": np.arange(1200) // 600}}
    scipy.io.savemat(path := tmp_path / "a.mat", variables)
    with pytest.raises(RecordingError, match=r"left \(1200 x 3\), rec.right \(3 x 1200\).*--variable"):
        read_recording(path)
    recording = read_recording(path, variable="rec.right", label_column="rec.y")
    np.testing.assert_array_equal(whole(recording), -SIGNAL)
    assert (recording.rate_hz, spans(recording)) == (500, [(0, 600, "0"), (600, 1200, "1")])


def test_matlab_7_3(tmp_path, monkeypatch):
    h5py = pytest.importorskip("h5py")
    pytest.importorskip("pymatreader")
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        for name, array in ninapro().items():
            file.create_dataset(name, data=array.T.astype(float)).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    recording = read_recording(path)
    np.testing.assert_array_equal(whole(recording), SIGNAL)
    assert recording.describe()["labels"] == {"rest": 4, "1": 2, "2": 1}
    monkeypatch.setitem(sys.modules, "pymatreader", None)
    with pytest.raises(RecordingError, match=r"nervelane\[matlab\].*-v7"):
        read_recording(path)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": SIGNAL}, "--rate"),
        ({"x": SIGNAL, "fs": 0}, "rate of 0 Hz.*--rate"),
        ({"x": SIGNAL[:0], "fs": 200}, "no samples"),
        ({"x": np.zeros((2, 5000)), "fs": 200}, "one row for each sample"),
        ({"x": SIGNAL, "fs": 200, "label": [1, 2]}, r'1200 samples, but "label" has shape \(2,\)'),
        ({"x": SIGNAL, "fs": 200, "label": np.full(1200, 2), "class_names": ["a"]}, "only 1 class names"),
        ({"x": SIGNAL, "fs": 200, "channels": ["a"]}, "3 channels, but 1 channel names"),
        ({"x": SIGNAL, "fs": 200, "notes": np.array([{}])}, '"notes".*pickled'),
    ],
)
def test_archives_that_make_no_sense(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(RecordingError, match=message):
        read_recording(tmp_path / "a.npz")


def test_wfdb_with_two_rates_and_another_annotator(tmp_path):
    import wfdb

    fast, slow = np.arange(200), np.arange(100) * -2
    fields = {"fmt": ["16"] * 2, "adc_gain": [1.0] * 2, "baseline": [0, 0], "samps_per_frame": [2, 1]}
    wfdb.wrsamp(
        "r", 100, ["uV"] * 2, ["fast", "slow"], e_d_signal=[fast, slow], write_dir=str(tmp_path), **fields
    )
    wfdb.wrann("r", "qrs", np.array([10]), ["N"], write_dir=str(tmp_path))
    with pytest.raises(RecordingError, match=r"fast at 200 Hz; slow at 100 Hz.*--channels"):
        read_recording(tmp_path / "r.hea")
    recording = read_recording(tmp_path / "r.hea", channels=["fast"], label_column="qrs")
    assert (recording.rate_hz, spans(recording)) == (200, [(20, 20, "N")])
    np.testing.assert_array_equal(recording.read(3, 198)[:, 0], fast[3:198])


def test_a_cropped_and_joined_fif_keeps_its_labels_and_its_join(tmp_path, capsys):
    raw = mne.io.RawArray(SIGNAL.T * 1e-6, mne.create_info(3, 200, "emg"), first_samp=77, verbose="error")
    raw.set_annotations(mne.Annotations([2, 4], [1, 1], ["fist", "BAD_cable"])).crop(1)
    mne.concatenate_raws([raw.copy(), raw], verbose="error").save(tmp_path / "a.fif", verbose="error")
    capsys.readouterr()
    recording = read_recording(tmp_path / "a.fif")
    assert (recording.breaks, spans(recording)) == ((1000,), [(200, 400, "fist"), (1200, 1400, "fist")])
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("data_file", "message"), [("../other.eeg", "another folder"), ("gone.eeg", "not beside it")]
)
def test_a_header_reads_only_files_beside_it(tmp_path, data_file, message):
    (tmp_path / "other.eeg").write_bytes(bytes(100))
    (tmp_path / "inner").mkdir()
    (path := tmp_path / "inner/a.vhdr").write_text(
        f"Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile={data_file}\n"
        "DataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=1\nSamplingInterval=1000\n"
        "[Binary Infos]\nBinaryFormat=INT_16\n[Channel Infos]\nCh1=Cz,,0.5,uV\n"
    )
    with pytest.raises(RecordingError, match=message):
        read_recording(path)


def test_wfdb_labels_in_notes_and_a_signal_of_differences(tmp_path):
    import wfdb

    steps = np.random.default_rng(0).integers(-9, 10, 300, np.int8)
    steps[0] = 0
    (tmp_path / "r.dat").write_bytes(steps.tobytes())
    (tmp_path / "r.hea").write_text("r 1 100 300\nr.dat 8 1/uV 12 0 40 0 0 EMG\n")
    notes = {"symbol": ['"', '"', "+", "N"], "aux_note": ["rest", "fist", "(AFIB", ""]}
    wfdb.wrann("r", "atr", np.array([0, 100, 200, 250]), write_dir=str(tmp_path), **notes)
    recording = read_recording(tmp_path / "r.hea")
    assert spans(recording) == [(0, 0, "rest"), (100, 100, "fist"), (200, 200, "(AFIB"), (250, 250, "N")]
    np.testing.assert_array_equal(recording.read(150, 300)[:, 0], 40 + np.cumsum(steps)[150:])
