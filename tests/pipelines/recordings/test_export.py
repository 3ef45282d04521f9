"""Exported files, read by MNE and edfio."""

import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

import edfio
import mne
import mne_bids
import numpy as np
import pytest

from nervelane.pipelines import Recording, RecordingError, read_recording
from nervelane.pipelines.recordings.export import export, export_bids
from nervelane.pipelines.recordings.writers import fif
from tests.pipelines.recordings.files import simulated_emg, spans, whole

SIGNAL, LABELS, _ = simulated_emg()
ENDINGS = {".edf": 0.025, ".bdf": 1e-4, ".fif": 1e-9}
"""Half a step of 3,200 µV in 16 and in 24 bits, and rounding."""


def simulated(samples=1200, rate_hz=200):
    recording = Recording.from_array(
        SIGNAL[:samples], rate_hz, labels=LABELS[:samples], channels=["C3", "C4", "Cz"]
    )
    return dataclasses.replace(recording, breaks=(600,))


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(("samples", "rate_hz"), [(1200, 200), (1193, 200), (1100, 2048), (1200, 12.8)])
def test_mne_and_the_reader_get_the_recording_back(tmp_path, caplog, ending, samples, rate_hz):
    recording, path = simulated(samples, rate_hz), tmp_path / f"out{ending}"
    export(recording, path)
    assert list(tmp_path.iterdir()) == [path]
    assert not caplog.text
    raw = mne.io.read_raw(path, verbose="error")
    assert (raw.ch_names, raw.info["sfreq"]) == (["C3", "C4", "Cz"], pytest.approx(rate_hz))
    np.testing.assert_allclose(
        raw.get_data().T[:samples] * 1e6, SIGNAL[:samples], atol=ENDINGS[ending], rtol=0
    )
    notes = [(n["onset"], n["onset"] + n["duration"], n["description"]) for n in raw.annotations]
    assert [
        (round(a * rate_hz), round(b * rate_hz), text) for a, b, text in notes if text in LABELS
    ] == spans(recording)
    again = read_recording(path)
    assert (again.samples, again.trials, again.breaks) == (samples, recording.trials, (600,))


@pytest.mark.parametrize("ending", ENDINGS)
def test_counts_and_targets_come_back_exactly(tmp_path, ending):
    counts = np.array([[-32768, 0, 5], [32767, 65535, 5]] * 100)
    np.savez(tmp_path / "in.npz", x=counts, fs=100, force=np.arange(200) % 7)
    export(read_recording(tmp_path / "in.npz", targets=["force"]), path := tmp_path / f"out{ending}")
    assert read_recording(path).unit == "counts"
    np.testing.assert_array_equal(whole(read_recording(path)), counts)
    np.testing.assert_array_equal(
        read_recording(path, targets=["force"]).read_targets(0, 200)[:, 0], np.arange(200) % 7
    )


def test_a_real_edf_file_survives(data, tmp_path):
    source = data / "eeg_mi/S007R04_16ch.edf"
    export(read_recording(source), tmp_path / "out.edf")
    before, after = edfio.read_edf(source), edfio.read_edf(tmp_path / "out.edf")
    assert (after.labels, after.annotations, after.is_continuous) == (before.labels, before.annotations, True)
    np.testing.assert_array_equal([s.data for s in after.signals], [s.data for s in before.signals])


def test_what_edf_cannot_hold_is_reported(tmp_path, caplog):
    signal = SIGNAL.copy()
    signal[5] = np.nan, 1e5, 0
    titles = ["Fléchisseur radial gauche", "Fléchisseur radial droit", "c"]
    recording = Recording.from_array(signal, 1925.925926, labels=np.full(1200, "a\x14b"), channels=titles)
    export(
        dataclasses.replace(recording, trials=(recording.trials[0]._replace(repetition=3),)),
        tmp_path / "a.edf",
    )
    for words in ("missing values", "steps of up to 1.5", "can't hold some names", "control", "repetition"):
        assert words in caplog.text
    edf = edfio.read_edf(tmp_path / "a.edf")
    assert len(set(edf.labels)) == 3
    assert edf.signals[0].sampling_frequency == pytest.approx(1925.925926, rel=1e-8)


def test_a_long_fif_is_split_into_files_that_read_as_one(tmp_path, monkeypatch):
    monkeypatch.setattr(fif, "SPLIT_BYTES", 1_300_000)
    signal = np.tile(SIGNAL, (20, 1))
    export(Recording.from_array(signal, 2000), tmp_path / "out.fif")
    assert len(list(tmp_path.iterdir())) > 1
    np.testing.assert_allclose(whole(read_recording(tmp_path / "out.fif")), signal, atol=1e-9)
    with pytest.raises(RecordingError, match="in a circle"):
        read_recording((tmp_path / "out.fif").replace(tmp_path / "out-1.fif"))


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failure_leaves_the_old_file(tmp_path, ending):
    def read(start, stop):
        if stop > 1000:
            raise OSError(28, "No space left on device")
        return SIGNAL[start:stop]

    (path := tmp_path / f"out{ending}").write_bytes(b"old")
    with pytest.raises(RecordingError, match="No space left"):
        export(dataclasses.replace(simulated(), read=read), path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


@pytest.mark.parametrize(
    ("name", "message"), [("out.csv", "must end in"), ("gone/out.edf", "can't be written")]
)
def test_a_path_that_will_not_do(tmp_path, name, message):
    with pytest.raises(RecordingError, match=message):
        export(simulated(), tmp_path / name)


def test_a_bids_dataset_passes_its_validator_and_mne_bids_reads_it(tmp_path):
    trials = tuple(trial._replace(repetition=trial.repetition + 3) for trial in simulated().trials)
    recording = dataclasses.replace(simulated(), trials=trials)
    for name in ("sub-01_task-grip_emg.bdf", "sub-02_ses-1_task-grip_run-1_eeg.edf"):
        path = export_bids(recording, tmp_path, name)
        raw = mne_bids.read_raw_bids(mne_bids.get_bids_path_from_fname(path), verbose="error")
        assert set(raw.get_channel_types()) == {path.parent.name}
        np.testing.assert_allclose(raw.get_data().T * 1e6, SIGNAL, atol=ENDINGS[path.suffix], rtol=0)
        notes = [(n["onset"], n["duration"], n["description"]) for n in raw.annotations]
        assert [note for note in notes if note[2] in LABELS] == [(n, 1, LABELS[n * 200]) for n in range(6)]
        again = read_recording(path)
        assert (again.trials, again.breaks) == (trials, (600,))
    programs = Path(sys.executable).parent
    checked = subprocess.run(
        [programs / "bids-validator-deno", tmp_path, "--format", "json"],
        capture_output=True,
        env={**os.environ, "DENO_NO_UPDATE_CHECK": "1"},
    )
    report = json.loads(checked.stdout)
    assert [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"] == []
    assert sorted(report["summary"]["subjects"]) == ["01", "02"]
    with pytest.raises(RecordingError, match="not a BIDS name"):
        export_bids(recording, tmp_path, "../sub-01_task-grip_emg.edf")
