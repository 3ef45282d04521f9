"""Triggers, scales and clocks of real amplifiers, live and in XDF."""

import secrets
import tracemalloc

import numpy as np
import pylsl
import pytest

from nervelane.pipelines import read_recording
from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.engine.markers import Aligner, Trigger
from nervelane.pipelines.engine.settings import Source
from nervelane.pipelines.engine.source import describe
from nervelane.pipelines.lsl.discovery import Selector, find_streams, pick
from nervelane.pipelines.lsl.inlet import MarkerInlet, SignalInlet
from tests.pipelines.recordings.files import Xdf, spans, whole
from tests.support.outlet import make_outlet, unique_name
from tests.support.processes import wait_for

SIGNAL = np.random.default_rng(0).integers(-100, 100, (6000, 2))
CODES = np.zeros(300, int)
CODES[50:53], CODES[200:203] = 3, 7
# BioSemi's bit 20 says that the electrodes are in range, bit 16 starts an epoch, and bit 23 is the model.
STATE = (1 << 20) + (1 << 16) * (np.arange(300) // 40 % 2)
TRIGGERS = pytest.mark.parametrize(
    "values",
    [np.where(CODES, CODES, -1), CODES + STATE, CODES + STATE - (1 << 23), CODES + STATE + 0xFF00],
    ids=["idle at -1", "status word", "signed status word", "status word with an 8-bit cable"],
)


def with_cues():
    return Xdf().stream(1, "amp", "EMG", 2, 100, "int16").stream(2, "cues", "Markers", 1, 0, "string")


@TRIGGERS
def test_only_a_live_triggers_codes_are_markers(values):
    trigger = Trigger(0)
    found = [each for at in range(0, 300, 17) for each in trigger.read(at, values[at : at + 17, None])]
    assert found == [(50, "3"), (200, "7")]


@TRIGGERS
@pytest.mark.parametrize("is_apart", [False, True])
def test_only_a_recorded_triggers_codes_are_labels(tmp_path, values, is_apart):
    channels = [("C3", "EEG", "uV"), ("C4", "EEG", "uV")]
    if is_apart:
        file = Xdf().stream(1, "amp", "EEG", channels, 100, "int32").signal(1, 0, 100, SIGNAL[:300])
        file.stream(2, "triggerStream", "EEG", 1, 100, "int32").signal(2, 0, 100, values[:, None])
    else:
        file = Xdf().stream(1, "amp", "EEG", [*channels, ("triggerStream", "", "")], 100, "int32")
        file.signal(1, 0, 100, np.column_stack([SIGNAL[:300], values]))
    recording = read_recording(file.save(tmp_path / "a.xdf"))
    assert (recording.channels, spans(recording)) == (("C3", "C4"), [(50, 50, "3"), (200, 200, "7")])


def test_large_codes_stay_whole_on_a_trigger_that_idles_at_0():
    values = np.array([[0, 65_535, 0, 100_000, -2]]).T
    assert Trigger(0).read(0, values) == [(1, "65535"), (3, "100000"), (4, "-2")]


def test_a_live_stream_is_scaled_and_its_triggers_are_no_signal():
    name, source_id = unique_name(), secrets.token_hex(4)
    info = pylsl.StreamInfo(name, "EEG", 3, 100, "int32", source_id)
    channels = info.desc().append_child("channels")
    for label, unit, factor in [("C3", "mV", "0.5"), ("C4", "microvolts", "1"), ("triggerStream", "", "")]:
        channel = channels.append_child("channel").append_child_value("label", label)
        channel.append_child_value("unit", unit).append_child_value("scaling_factor", factor)
    outlets = [pylsl.StreamOutlet(info), make_outlet("triggerStream", 1, 100, "int32", "EEG", source_id)]

    def both():
        found = [each for each in find_streams() if each.summary["source_id"] == source_id]
        return len(found) == 2 and found

    streams, selector = wait_for(both), Selector(source_id=source_id)
    described = describe(SignalInlet(pick(streams, selector, signal=True)), Source(name=name))
    assert (list(described.signal), list(described.units[:2])) == ([0, 1], ["500.0uV", "microvolts"])

    inlet, texts = MarkerInlet(pick(streams, selector, signal=False)), []
    inlet.open()
    outlets[1].push_chunk([[-1], [3], [3], [-1], [7]])
    wait_for(lambda: texts.extend(text for _, text in inlet.pull(0.05)) or "7" in texts)
    assert texts == ["3", "7"]


def test_a_recorded_channel_is_scaled_before_its_unit_applies(tmp_path):
    channels = [("C3", "EEG", "mV", 0.5), ("C4", "EEG", "microvolts", 0.25)]
    path = Xdf().stream(1, "amp", "EEG", channels, 100, "int16").signal(1, 0, 100, SIGNAL[:100])
    np.testing.assert_allclose(
        whole(read_recording(path.save(tmp_path / "a.xdf"))), SIGNAL[:100] * [500, 0.25]
    )


@pytest.mark.parametrize("is_interleaved", [True, False])
def test_labels_land_on_their_samples_after_a_clock_reset_that_repeats_stamps(tmp_path, is_interleaved):
    file, offsets = with_cues(), []
    for second in range(60):  # The markers' computer restarts after 30 s, and counts from 100 again.
        own_s = 100 + second % 30
        if second % 5 == 0:
            offsets.append((2, own_s, second - own_s))
        if is_interleaved and offsets:
            file.offset(*offsets.pop())
        file.signal(1, second, 100, SIGNAL[100 * second : 100 * second + 100])
        if second % 10 == 7:
            file.samples(2, [own_s], [f"at{second}"])
    for offset in offsets:
        file.offset(*offset)
    recording = read_recording(file.save(tmp_path / "a.xdf"))
    assert spans(recording) == [(100 * s, 100 * s, f"at{s}") for s in range(7, 60, 10)]


@pytest.mark.parametrize("is_interleaved", [True, False])
def test_markers_on_another_clock_are_placed_or_explained(tmp_path, caplog, is_interleaved):
    file = with_cues()
    for tenth in range(600):
        file.signal(1, tenth / 10, 100, SIGNAL[10 * tenth : 10 * tenth + 10])
        if is_interleaved and tenth % 100 == 50:
            file.samples(2, [1.8e9 + tenth / 10], ["go"])
    if not is_interleaved:
        file.samples(2, [1.8e9 + 5], ["go"])
    starts = [trial.start for trial in read_recording(file.save(tmp_path / "a.xdf")).trials]
    assert starts == pytest.approx(list(range(500, 6000, 1000)) if is_interleaved else [], abs=11)
    assert "on another clock" in caplog.text


def test_a_recorded_stamp_that_is_nan_costs_no_label(tmp_path):
    stamps = np.arange(1000) / 100
    stamps[[0, 400]] = np.nan
    file = with_cues().samples(1, stamps, SIGNAL[:1000]).samples(2, [1, np.nan, 8], ["a", "lost", "b"])
    assert spans(read_recording(file.save(tmp_path / "a.xdf"))) == [(100, 100, "a"), (800, 800, "b")]


@pytest.mark.parametrize("stamp", [np.nan, np.inf, 1e12])
def test_one_wild_stamp_neither_blocks_the_aligner_nor_leaks(stamp):
    aligner, found = Aligner(), []
    tracemalloc.start()
    for chunk in range(1000):
        times = (1000 * chunk + np.arange(1000)) / 1000
        if chunk == 3:
            times[-1] = stamp
        found += aligner.align(1000 * chunk, times, 0.0, [(chunk + 0.5, "go")] if chunk in (5, 900) else [])
    kept_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert found == [(5500, "go"), (900_500, "go")]
    assert kept_bytes < 1e6  # All the stamps take 8 MB.


def test_a_marker_streams_channel_can_be_named(tmp_path):
    name, labels = unique_name(), ["trial", "code"]
    outlet = make_outlet(name, 2, 0, "int32", "Markers", labels=labels)
    found = wait_for(lambda: [each for each in find_streams(0.2) if each.summary["name"] == name])[0]
    for channel, marker in ((None, "7"), ("Trial", "1"), ("0", "1")):
        (inlet := MarkerInlet(found, channel)).open()
        outlet.push_sample([1, 7])
        assert [text for _, text in wait_for(lambda inlet=inlet: inlet.pull(0.1))] == [marker]
    with pytest.raises(StreamError, match=r'no channel "2".*trial, code'):
        MarkerInlet(found, "2")

    file = Xdf().stream(1, "amp", "EEG", 1, 100, "float32").signal(1, 0, 100, np.ones((100, 1)))
    file.stream(2, "lab", "Markers", [(label, "", "") for label in labels], 0, "int32").samples(
        2, [0.5], [[1, 7]]
    )
    path = file.save(tmp_path / "a.xdf")
    assert [read_recording(path, label_column=each).classes for each in ("lab", "lab/trial")] == [
        ("7",),
        ("1",),
    ]
