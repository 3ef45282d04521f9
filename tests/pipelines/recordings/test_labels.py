"""Labels from triggers, events files and folders, and the options that pick from a recording."""

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from nervelane.pipelines import RecordingError, read_recording, train
from nervelane.service.cli.reading import reads_recordings
from tests.pipelines.recordings.files import simulated_emg, spans, whole

SIGNAL, LABELS, _ = simulated_emg()


@pytest.fixture
def triggered(tmp_path):
    """Pulses of three samples, with the codes 1, 2, 3, 1, 2, 3, at the starts of the trials."""
    at = np.arange(1200)
    marker = np.where(at % 200 < 3, at // 200 % 3 + 1, 0)
    np.savez(path := tmp_path / "sub-01_emg.npz", x=SIGNAL, fs=200, marker=marker, force=SIGNAL[:, 0] / 2)
    return path


def test_pulses_are_events_until_they_get_a_duration(triggered):
    starts = range(0, 1200, 200)
    assert spans(read_recording(triggered)) == [(at, at, str(at // 200 % 3 + 1)) for at in starts]
    assert [t.stop for t in read_recording(triggered, event_duration_s=0.5).trials] == [
        at + 100 for at in starts
    ]
    lasting = read_recording(triggered, event_duration_s="next", labels=["1=rest", "2=fist", "3=écart"])
    assert spans(lasting) == [(at, at + 200, LABELS[at]) for at in starts]
    assert train("emg-classic", [lasting], backend="cpu").classes == ("rest", "fist", "écart")


def test_labels_that_are_not_kept_end_no_trial(triggered):
    assert spans(read_recording(triggered, labels=["2"], event_duration_s="next")) == [
        (200, 800, "2"),
        (800, 1200, "2"),
    ]


def test_a_code_that_is_held_marks_its_whole_trial(tmp_path):
    np.savez(tmp_path / "a.npz", x=SIGNAL, fs=200, trigger=np.repeat([0, 4, 5, 0], 300))
    assert spans(read_recording(tmp_path / "a.npz")) == [(300, 600, "4"), (600, 900, "5")]


def test_unconnected_trigger_lines_are_ignored(tmp_path):
    np.savez(tmp_path / "a.npz", x=SIGNAL, fs=200, status=0xFF00 + np.repeat([0, 9, 0], [600, 2, 598]))
    assert spans(read_recording(tmp_path / "a.npz")) == [(600, 600, "9")]


def test_a_continuous_target_is_neither_labels_nor_signal(tmp_path, caplog):
    np.savetxt(path := tmp_path / "a.csv", SIGNAL, delimiter=",", header="emg,force,target", comments="")
    recording = read_recording(path, rate_hz=200, targets=["target"])
    assert (recording.channels, recording.trials, caplog.text) == (("emg",), (), "")
    np.testing.assert_array_equal(recording.read_targets(0, 1200), SIGNAL[:, 2:])
    assert read_recording(path, rate_hz=200).trials == ()
    assert "holds no labels" in caplog.text


def test_repetitions_of_events_keep_what_follows_them(triggered):
    recording = read_recording(triggered, reps="1", targets=["force"])
    assert spans(recording) == [(0, 0, "1"), (200, 200, "2"), (400, 400, "3")]
    np.testing.assert_array_equal(whole(recording), SIGNAL[600:])
    np.testing.assert_array_equal(recording.read_targets(0, 600), SIGNAL[600:, :1] / 2)


def test_a_bids_events_file_is_found_beside_the_recording(triggered, caplog):
    (triggered.parent / "sub-01_events.tsv").write_text(
        "onset\tduration\ttrial_type\tside\n0.5\t1.0\tpower "
        "grip\tL\n2\tn/a\tcue\tR\n3\t1\tn/a\tL\n99\t1\tlate\tL\n"
    )
    assert spans(read_recording(triggered)) == [(100, 300, "power grip"), (400, 400, "cue")]
    assert "line 4" in caplog.text and "1 of 3 events lie outside" in caplog.text
    assert read_recording(triggered, label_column="side").describe()["labels"] == {"L": 2, "R": 1}
    assert len(read_recording(triggered, label_column="marker").trials) == 6


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffOnset;Duration;Trial Type\r\n0,5;1;fist\r\n",
        "onset\tduration\ttrial_type\tstim_file\tresponse\n0.5\t1\tfist\ta.png\tn/a",
        "Session 1\n\ntrial_type,onset,duration\nfist,0.5,1\n",
    ],
)
def test_events_files_as_people_save_them(triggered, content):
    (events := triggered.parent / "cues.csv").write_bytes(content.encode())
    assert spans(read_recording(triggered, events=events)) == [(100, 300, "fist")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("start\tlabel\n1\ta\n", 'no column "onset"'),
        ("onset\tkind\n1\ta\n", "--label-column"),
        ("onset\tduration\tlabel\n1\t1\ta\n2\t-1\ta\n", "line 3"),
        ("onset\tduration\tlabel\n1\t1\ta\n2 s\t1\ta\n", 'line 3: "2 s"'),
    ],
)
def test_events_files_that_make_no_sense(triggered, content, message):
    (events := triggered.parent / "cues.tsv").write_text(content)
    with pytest.raises(RecordingError, match=message):
        read_recording(triggered, events=events)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channels": ["Cz"]}, 'no channel "Cz".*ch1, ch2'),
        ({"channels": ["ch1", "0"]}, "twice"),
        ({"channels": ["marker"], "label_column": "marker"}, "holds the labels"),
        ({"label_column": "class"}, 'no column "class".*marker'),
        ({"label_column": "force"}, "holds no labels"),
        ({"labels": ["9"]}, "none of the labels 9.*1, 2, 3"),
        ({"targets": ["angle"]}, "--targets"),
        ({"reps": "5"}, "no repetition in 5. It has 0, 1"),
        ({"reps": "a"}, "like 0-3"),
        ({"stream": "amp"}, "--stream is for XDF"),
        ({"unit": "0 uV"}, "not a unit"),
    ],
)
def test_options_that_do_not_fit_the_file(triggered, options, message):
    with pytest.raises(RecordingError, match=message):
        read_recording(triggered, **options)


def write_folder(folder, name, extra_column=False):
    for number, trial in enumerate(np.split(SIGNAL, 6)):
        path = folder / name.format(label=number % 3, rep=9 + number // 3)
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = np.column_stack([trial, np.full(200, number % 3)]) if extra_column else trial
        np.savetxt(path, rows, delimiter=",")
    return folder


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("R_{rep}_C_{label}_emg.csv", None),
        ("C_{label}_R_{rep}_emg.csv", None),
        ("gesture {label}/take{rep}_2024.txt", "gesture {label}/take{rep}_*.txt"),
    ],
)
def test_a_folder_is_one_recording(tmp_path, name, pattern):
    recording = read_recording(write_folder(tmp_path, name, True), pattern=pattern, rate_hz=200)
    assert (recording.channels, recording.breaks) == (("ch1", "ch2", "ch3"), (200, 400, 600, 800, 1000))
    assert len(recording.trials) == 6
    for start, stop, label, repetition in recording.trials:
        first = 200 * int(label) + 600 * (repetition - 9)
        np.testing.assert_array_equal(recording.read(start, stop), SIGNAL[first : first + 200])


def test_files_in_a_folder_may_hold_their_own_labels(tmp_path):
    for repetition in (4, 5):
        np.savez(tmp_path / f"take{repetition}.npz", x=SIGNAL[:400], fs=200, label=LABELS[:400])
    trials = read_recording(tmp_path, pattern="take{rep}.npz").trials
    assert trials == (
        (0, 200, "rest", 4),
        (200, 400, "fist", 4),
        (400, 600, "rest", 5),
        (600, 800, "fist", 5),
    )


def test_folders_that_are_unclear(tmp_path):
    folder = write_folder(tmp_path / "inner", "{label}-{rep}.csv")
    np.savetxt(folder / "3-9.csv", SIGNAL[:, :2], delimiter=",")
    np.savetxt(tmp_path / "0-0.csv", SIGNAL, delimiter=",")
    for pattern, message in [
        (None, "is a folder.*0-9.csv.*--pattern"),
        ("../{label}-{rep}.csv", "No file in inner matches"),
        ("{gesture}.csv", "not a pattern"),
        ("{label}-{rep}.csv", "0-9.csv has 3.*3-9.csv has 2"),
    ]:
        with pytest.raises(RecordingError, match=message):
            read_recording(folder, pattern=pattern, rate_hz=200)


def test_the_flags_reach_the_reader(triggered):
    app, seen = typer.Typer(), []

    @app.command()
    @reads_recordings
    def look(open_file):
        seen.append(open_file(triggered))

    flags = ["--labels", "2=fist", "--targets", "force", "--variable", "x", "--event-duration"]
    assert CliRunner().invoke(app, [*flags, "0.5"]).exit_code == 0
    assert (spans(seen[0]), seen[0].targets) == ([(200, 300, "fist"), (800, 900, "fist")], ("force",))
    assert CliRunner().invoke(app, [*flags, "soon"]).exit_code == 2
