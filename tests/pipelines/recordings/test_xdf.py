"""XDF files with pyxdf as the oracle."""

import numpy as np
import pytest
import pyxdf
from hypothesis import given
from hypothesis import strategies as st

from nervelane.pipelines import RecordingError, read_recording
from nervelane.pipelines.recordings.formats import xdf_chunks
from tests.pipelines.recordings.files import BOUNDARY, XDF_TYPES, Xdf, spans, whole

SIGNAL = np.random.default_rng(0).integers(-100, 100, (1000, 2))


def amplifier(source_id=""):
    return (
        Xdf().stream(1, "amp", "EMG", 2, 100, "int16", source_id).stream(2, "cues", "Markers", 1, 0, "string")
    )


@given(
    value_format=st.sampled_from(list(XDF_TYPES)),
    chunks=st.lists(st.lists(st.booleans(), max_size=12), min_size=1, max_size=8).filter(lambda c: any(c)),
    piece_bytes=st.sampled_from([60, 1 << 22]),
)
def test_chunks_match_pyxdf_whichever_samples_have_stamps(
    tmp_path, monkeypatch, value_format, chunks, piece_bytes
):
    monkeypatch.setattr(xdf_chunks, "_PIECE_BYTES", piece_bytes)
    file, at = Xdf().stream(7, "a", "EEG", 2, 100, value_format).stream(9, "b", "Markers", 1, 0, "string"), 0
    for flags in chunks:
        stamps = [5 + (at + n) / 99 if flag else None for n, flag in enumerate(flags)]
        file.samples(7, stamps, SIGNAL[at : at + len(flags)]).samples(
            9, stamps, ["é" * n for n in range(len(flags))]
        )
        at += len(flags)
    path = file.save(tmp_path / "a.xdf")
    expected, _ = pyxdf.load_xdf(path, synchronize_clocks=False, dejitter_timestamps=False)
    for stream, oracle in zip(xdf_chunks.open_streams(path), expected, strict=True):
        stamps, values = map(np.concatenate, zip(*stream.chunks(), strict=True))
        np.testing.assert_allclose(stamps, oracle["time_stamps"], atol=1e-9)
        assert values.tolist() == np.array(oracle["time_series"]).tolist()
        assert stream.read(at // 2, at).tolist() == values[at // 2 :].tolist()


def test_a_file_cut_at_any_byte_gives_its_whole_samples(tmp_path, caplog):
    file, ends, edges = amplifier(), [], set()
    for first in (0, 4):
        file.signal(1, first / 100, 100, SIGNAL[first : first + 4])
        ends += [len(file.content) - 13 * later for later in (3, 2, 1, 0)]
        edges |= {len(file.content), len(file.samples(2, [first / 100], ["go"]).content)}
        edges.add(len(file.offset(1, first, 0).content))
    for size in range(len(file.content) + 1):
        (path := tmp_path / "cut.xdf").write_bytes(file.content[:size])
        caplog.clear()
        if count := sum(end <= size for end in ends):
            np.testing.assert_array_equal(whole(read_recording(path)), SIGNAL[:count])
            assert ("cut off" in caplog.text) == (size not in edges)
        else:
            with pytest.raises(RecordingError, match=r"is empty|not an XDF file|no samples"):
                read_recording(path)


@pytest.mark.parametrize("rubbish", [bytes(40), b"\x04\xff\xff\xff\x7f\x06\x00"])
def test_reading_resumes_after_damage(tmp_path, caplog, rubbish):
    file = amplifier().signal(1, 0, 100, SIGNAL[:400])
    file.content += rubbish + BOUNDARY
    recording = read_recording(file.signal(1, 6, 100, SIGNAL[600:]).save(tmp_path / "a.xdf"))
    np.testing.assert_array_equal(whole(recording), np.delete(SIGNAL, slice(400, 600), axis=0))
    assert recording.breaks == (400,)
    assert "damaged at byte" in caplog.text


def test_markers_align_as_in_pyxdf_with_jitter_and_drifting_clocks(tmp_path):
    random = np.random.default_rng(2)
    file, true_s = amplifier(), np.arange(30_000) / 100
    for first in range(0, len(true_s), 10):
        stamp = 1000 + true_s[first] * (1 + 1e-4) + random.normal(0, 0.004)
        file.samples(1, [stamp, *[None] * 9], SIGNAL[:10])
    for time_s in range(0, 301, 5):
        file.offset(1, 1000 + time_s * (1 + 1e-4), -1000 - time_s * 1e-4 + (0.3 if time_s == 50 else 0))
        file.offset(2, time_s - 40, 40)
    cues = np.arange(123, 30_000, 1500)
    path = file.samples(2, true_s[cues] - 40, ["go"] * len(cues)).save(tmp_path / "a.xdf")
    signal, markers = pyxdf.load_xdf(path)[0]
    expected = [np.abs(signal["time_stamps"] - stamp).argmin() for stamp in markers["time_stamps"]]
    recording = read_recording(path)
    assert [trial.start for trial in recording.trials] == expected == list(cues)
    assert recording.breaks == ()


def test_gaps_become_breaks_and_markers_keep_their_samples(tmp_path, caplog):
    file = amplifier().signal(1, 10, 100, SIGNAL[:300]).signal(1, 13.05, 100, SIGNAL[300:600])
    file.signal(1, 30, 100, SIGNAL[600:]).samples(
        2, [2, 11, 14.05, 20, 31], ["early", "a", b"\xff", "gap", "c"]
    )
    recording = read_recording(file.save(tmp_path / "a.xdf"))
    assert recording.breaks == (300, 600)
    assert spans(recording) == [(100, 100, "a"), (400, 400, "\ufffd"), (600, 600, "gap"), (700, 700, "c")]
    assert "1 of 5 events lie outside" in caplog.text
    assert spans(read_recording(tmp_path / "a.xdf", event_duration_s="next"))[0] == (0, 100, "early")


def test_bursts_that_share_a_stamp_are_not_gaps(tmp_path):
    file = amplifier()
    for first in range(0, 996, 12):
        file.samples(1, [first / 100] * 12, SIGNAL[first : first + 12])
    assert read_recording(file.save(tmp_path / "a.xdf")).breaks == ()


def test_a_rate_far_from_the_declared_one_is_reported(tmp_path, caplog):
    read_recording(amplifier().signal(1, 0, 55, SIGNAL).save(tmp_path / "a.xdf"))
    assert "declares 100 Hz, but its time stamps show 55 Hz" in caplog.text


@pytest.mark.parametrize(("source_id", "second_start_s"), [("", 50), ("serial-7", 1)])
def test_an_amplifier_that_connects_again_is_one_recording(tmp_path, source_id, second_start_s):
    file = amplifier(source_id).stream(3, "decisions", "nervelane.markers", 1, 0, "string")
    file.signal(1, 20, 100, SIGNAL[:400]).samples(2, [21], ["fist"]).samples(3, [21], ["{}"])
    file.stream(4, "amp", "EMG", 2, 100, "int16", source_id).signal(4, second_start_s, 100, SIGNAL[400:])
    recording = read_recording(file.samples(2, [second_start_s + 1], ["rest"]).save(tmp_path / "a.xdf"))
    np.testing.assert_array_equal(whole(recording), SIGNAL)
    np.testing.assert_array_equal(recording.read(390, 410), SIGNAL[390:410])
    assert (recording.breaks, spans(recording)) == ((400,), [(100, 100, "fist"), (500, 500, "rest")])


@pytest.mark.parametrize("choice", ["3", "right"])
def test_two_amplifiers_of_one_name_need_a_choice(tmp_path, choice):
    file = amplifier("left").stream(3, "amp", "EMG", 2, 100, "int16", "right")
    path = file.signal(1, 0, 100, SIGNAL).signal(3, 0, 100, -SIGNAL).save(tmp_path / "a.xdf")
    with pytest.raises(RecordingError, match=r'stream 1 "amp".*left.*stream 3 "amp".*right.*--stream'):
        read_recording(path)
    np.testing.assert_array_equal(whole(read_recording(path, stream=choice)), -SIGNAL)
    with pytest.raises(RecordingError, match='no stream of numbers "third"'):
        read_recording(path, stream="third")


def test_marker_streams_are_merged_unless_one_is_named(tmp_path):
    file = (
        amplifier().stream(3, "codes", "Markers", 1, 0, "int32").stream(4, "imu", "Motion", 2, 50, "float32")
    )
    file.signal(1, 0, 100, SIGNAL).signal(4, 0, 50, SIGNAL[:9]).samples(2, [1], ["go"]).samples(3, [2], [[7]])
    path = file.save(tmp_path / "a.xdf")
    assert spans(read_recording(path)) == [(100, 100, "go"), (200, 200, "7")]
    assert spans(read_recording(path, label_column="codes")) == [(200, 200, "7")]


def test_a_regular_stream_of_triggers_gives_their_onsets(tmp_path):
    file = amplifier().stream(3, "port", "Trigger", 1, 50, "int16").signal(1, 0, 100, SIGNAL)
    file.signal(3, 0, 50, np.repeat([0, 6, 0], [49, 2, 49])[:, None])
    assert spans(read_recording(file.save(tmp_path / "a.xdf"))) == [(98, 98, "6")]


def test_channel_types_and_units_are_followed(tmp_path):
    channels = [
        ("C3", "EEG", "millivolts"),
        ("x", "Counter", ""),
        ("C4", "EEG", "microvolts"),
        ("TRG", "Trigger", ""),
    ]
    rows = np.column_stack([SIGNAL[:, 0], np.arange(1000), SIGNAL[:, 1], 5 * (np.arange(1000) // 2 == 25)])
    file = Xdf().stream(1, "amp", "EEG", channels, 100, "float32").signal(1, 0, 100, rows, chunk=51)
    recording = read_recording(file.save(tmp_path / "a.xdf"))
    assert (recording.channels, recording.unit, spans(recording)) == (("C3", "C4"), "uV", [(50, 50, "5")])
    np.testing.assert_array_equal(whole(recording), SIGNAL * [1000, 1])
