"""A damaged file is read to its end or refused with a message. It never crashes or hangs."""

import shutil

import numpy as np
import pytest
import scipy.io
from hypothesis import example, given
from hypothesis import strategies as st

from nervelane.pipelines import RecordingError, read_recording
from nervelane.pipelines.recordings.export import export
from nervelane.pipelines.recordings.reader import FORMATS
from tests.pipelines.recordings.files import Xdf, simulated_emg, whole, write_edf

SIGNAL, LABELS, _ = simulated_emg(trial_samples=50)
EDF_STEP = 0.05
SIMULATED = ["a.edf", "a.bdf", "a.xdf", "a.fif", "a.npz", "a.mat", "a.csv"]
REAL = [
    "formats/MI128.gdf",
    "formats/test.vhdr",
    "formats/test.vmrk",
    "eeg_blinks/eeglab_data.set",
    "eeg_blinks/eeglab_data.fdt",
    "ecg_mitbih/100_5min.hea",
    "ecg_mitbih/100_5min.dat",
    "ecg_mitbih/100_5min.atr",
]

shares = st.integers(0, 9999).map(lambda number: number / 10_000)
damages = st.tuples(
    st.none() | shares, st.lists(st.tuples(shares, st.binary(min_size=1, max_size=4)), max_size=4)
)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    for name in ("a.edf", "a.bdf"):
        write_edf(folder / name, {f"E{n}": (SIGNAL[:, n], 100, "uV") for n in range(3)}, [(1, 1, "fist")])
    file = Xdf().stream(1, "amp", "EMG", 3, 100, "float32").stream(2, "cues", "Markers", 1, 0, "string")
    file.offset(1, 0, 0).samples(2, [1], ["fist"]).signal(1, 0, 100, SIGNAL, chunk=5).save(folder / "a.xdf")
    np.savez(folder / "a.npz", x=SIGNAL, fs=100, label=LABELS)
    scipy.io.savemat(folder / "a.mat", {"fs": 100, "restimulus": np.arange(300) // 100, "emg": SIGNAL})
    export(read_recording(folder / "a.npz"), folder / "a.fif")
    rows = [f"{n / 100},{a},{b},{c},{LABELS[n]}\n" for n, (a, b, c) in enumerate(SIGNAL)]
    (folder / "a.csv").write_bytes("".join(["time,a,b,c,label\n", *rows]).encode())
    return folder


def damaged(original, path, damage):
    """The signal of a damaged copy, or None if it is refused."""
    kept, changes = damage
    content = bytearray(original.read_bytes())
    places = [int(share**3 * len(content)) for share, _ in changes]  # Mostly in the header.
    for at, (_, replacement) in zip(places, changes, strict=True):
        content[at : at + len(replacement)] = replacement
    path.write_bytes(content if kept is None else content[: int(kept * len(content))])
    try:
        recording = read_recording(path)
        signal = whole(recording)
    except RecordingError as error:
        assert path.stem in str(error)
        assert path.read_bytes() != original.read_bytes(), "a whole file was refused"
        return None
    assert signal.shape == (recording.samples, len(recording.channels))
    assert all(0 <= trial.start <= trial.stop <= recording.samples for trial in recording.trials)
    assert all(start < stop for start, stop in recording.segments)
    return signal


@pytest.mark.parametrize("name", SIMULATED)
@example(damage=(None, []))
@example(damage=(None, [(0.85, b"7")]))
@given(damage=damages)
def test_damaged_simulated_files(originals, tmp_path, caplog, name, damage):
    caplog.clear()
    signal = damaged(originals / name, tmp_path / f"damaged{(originals / name).suffix}", damage)
    kept, changes = damage
    if signal is not None and all(share**3 > 0.5 for share, _ in changes):
        # The header is whole, so only rows that were hit may be wrong, and none is lost in silence.
        is_true = np.isclose(signal[:, None], SIGNAL, rtol=0, atol=EDF_STEP).all(axis=2).any(axis=1)
        assert np.count_nonzero(~is_true) <= 3 * len(changes) + (kept is not None and name == "a.csv")
        assert kept is not None or len(signal) == len(SIGNAL) or caplog.text


@pytest.mark.parametrize("name", REAL)
@example(damage=(None, []))
@given(damage=damages)
def test_damaged_real_files(data, tmp_path, name, damage):
    original = data / name
    for part in original.parent.glob(f"{original.stem}.*"):
        if not (tmp_path / part.name).exists():
            shutil.copyfile(part, tmp_path / part.name)
    damaged(original, tmp_path / original.name, damage)


@pytest.mark.parametrize("ending", FORMATS)
@given(content=st.binary(max_size=600))
def test_nonsense_is_refused(tmp_path, ending, content):
    (path := tmp_path / f"nonsense{ending}").write_bytes(content)
    with pytest.raises(RecordingError, match="nonsense"):
        read_recording(path)


@pytest.mark.parametrize("name", ["a.edf", "a.bdf", "a.xdf", "a.fif", "a.npz", "a.mat"])
@given(share=shares)
def test_a_cut_never_passes_in_silence_or_changes_a_value(originals, tmp_path, caplog, name, share):
    content = (originals / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(share * len(content))])
    caplog.clear()
    try:
        recording = read_recording(tmp_path / name)
    except RecordingError as error:
        assert name in str(error)
        return
    np.testing.assert_array_equal(
        whole(recording), read_recording(originals / name).read(0, recording.samples)
    )
    # An XDF file that ends between two chunks is a whole, shorter file.
    assert caplog.text or recording.samples == len(SIGNAL) or (name == "a.xdf" and recording.samples % 5 == 0)


def test_a_wrong_type_code_in_a_matlab_file_does_not_reach_scipy(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"emg": SIGNAL})
    content = bytearray(path.read_bytes())
    content[-SIGNAL.nbytes - 8] = 99
    path.write_bytes(content)
    with pytest.raises(RecordingError, match="unknown type 99"):
        read_recording(path)


def test_a_file_that_shrinks_while_it_is_open(originals, tmp_path):
    for name in ("a.edf", "a.xdf", "a.fif"):
        recording = read_recording(shutil.copyfile(originals / name, tmp_path / name))
        (tmp_path / name).write_bytes(b"")
        with pytest.raises(RecordingError, match="damaged"):
            whole(recording)


@pytest.mark.parametrize(
    ("name", "message"),
    [("gone.edf", "There is no file"), ("a.xlsx", "known format"), ("a.eeg", "without a.vhdr")],
)
def test_files_that_are_not_recordings(tmp_path, name, message):
    for present in ("a.xlsx", "a.eeg"):
        (tmp_path / present).write_bytes(b"1")
    with pytest.raises(RecordingError, match=message):
        read_recording(tmp_path / name)
