"""A recorder on a pipeline that the test drives, with no stream."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nervelane.pipelines import NervelaneError, Pipeline, Policy, RecordingError, read_recording
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.journal.recorder import Recorder
from nervelane.pipelines.journal.replay import replay
from tests.support.models import CHANNELS, at_once, emg, grip, signal_of

FIXTURE = Path(__file__).parents[2] / "fixtures/recording-v1.xdf"
SUMMARY = {"name": "simulated", "type": "EMG", "source_id": "1", "rate": 1000.0, "format": "float32"}
MODES = [{"name": "power", "commands": ["fist"]}, {"name": "fine", "commands": {"fist": "pinch"}}]
SWITCH = {"sleep": "open", "mode": "extension", "modes": MODES}
ACTIONS = {
    "nothing": lambda pipeline, backend: None,
    "stricter": lambda pipeline, backend: pipeline.configure(Policy(vote=7), "stop", armed=True),
    "disarm": lambda pipeline, backend: pipeline.configure(Policy(), "rest", armed=False),
    "swap": lambda pipeline, backend: pipeline.swap(Decoder(grip(seed=1), backend, live=True)),
    "late": lambda pipeline, backend: pipeline.expire(pipeline.received + 70),
    "silence": lambda pipeline, backend: pipeline.clear_vote(),
    "gate": lambda pipeline, backend: pipeline.set_gate(["go"], 900),
    "cue": lambda pipeline, backend: pipeline.mark(pipeline.received - 300, "go"),
    "away": lambda pipeline, backend: pipeline.interrupt(),
    "off rate": lambda pipeline, backend: pipeline.set_pace(pipeline.received % 2 == 0),
    "switch": lambda pipeline, backend: pipeline.configure(Policy(switch=SWITCH), "rest", armed=True),
    "press": lambda pipeline, backend: pipeline.press("extension"),
    "sleep": lambda pipeline, backend: pipeline.set_switch(pipeline.received % 2 == 0),
    "drop": lambda pipeline, backend: pipeline.skip(13),
}
steps = st.lists(st.tuples(st.sampled_from(list(ACTIONS)), st.integers(14, 400)), max_size=8)


def record(path, backend, before, during):
    """Drives a pipeline through both lists of steps, and records the second. Returns its decisions."""
    signal, pipeline = signal_of(emg(2))[1500:].copy(), Pipeline(grip(), backend=backend.name)
    signal[np.arange(len(signal)) % 1000 > 940, 3] = np.nan

    def step(action, count):
        first = pipeline.received
        ACTIONS[action](pipeline, backend)
        return signal[first : first + count], pipeline.push(signal[pipeline.received : first + count])

    for action in before:
        step(*action)
    recorder, made = Recorder(path, backend.name, lambda stopped: None, pytest.fail), []
    recorder.add_stream(SUMMARY, [(name, "EMG", "uV") for name in CHANNELS], pipeline.received)
    recorder.follow(pipeline)
    for action in during:
        chunk, decisions = step(*action)
        times = np.arange(pipeline.received - len(chunk), pipeline.received) / 1000
        recorder.add_chunk(chunk, times, 0.0, [(decision, decision.sample / 1000) for decision in decisions])
        made += decisions
    recorder.close().result()
    return made


def replayed(path, backend="auto"):
    decisions = []
    return replay(path, backend, lambda decision, time_s: decisions.append(decision)), decisions


@settings(max_examples=40)
@given(before=steps, during=steps)
def test_whatever_happened_before_and_during_a_recording_it_replays_exactly(
    backend, tmp_path_factory, before, during
):
    path = tmp_path_factory.mktemp("take") / "take.xdf"
    made = record(path, backend, [("nothing", 333), *before], [*during, ("nothing", 400)])
    report, decisions = replayed(path)
    assert decisions == made
    assert (report.hops, report.different, report.backend) == (len(made), 0, backend.name)


def test_a_recording_of_format_1_opens_and_replays():
    report, decisions = replayed(FIXTURE)
    assert (report.hops, report.different) == (22, 0)
    assert len({decision.model_id for decision in decisions}) == 2
    assert read_recording(FIXTURE).samples == 1300


def test_a_difference_is_reported(tmp_path):
    (tmp_path / "altered.xdf").write_bytes(
        FIXTURE.read_bytes().replace(b'"label":"fist"', b'"label":"open"', 1)
    )
    report, _ = replayed(tmp_path / "altered.xdf")
    (difference,) = report.differences
    assert (report.different, difference["recorded"]["label"], difference["replayed"]["label"]) == (
        1,
        "open",
        "fist",
    )


def test_what_the_service_overruled_is_shown_as_it_was_sent(tmp_path):
    pipeline, signal = Pipeline(grip(), at_once(), backend="cpu"), signal_of(emg())[2200:2700]
    recorder = Recorder(tmp_path / "take.xdf", "cpu", lambda stopped: None, pytest.fail)
    recorder.add_stream(SUMMARY, [(name, "EMG", "uV") for name in CHANNELS], 0)
    recorder.follow(pipeline)
    recorder.add_chunk(
        signal, np.arange(500) / 1000, 0.0, [(decision, 0.0) for decision in pipeline.push(signal)]
    )
    recorder.add_sent({"fresh": True, "sample": 499, "state": "disarmed", "label": "rest", "controls": {}})
    recorder.close().result()
    report, decisions = replayed(tmp_path / "take.xdf")
    assert (report.different, report.overruled) == (0, 1)
    assert [decision.label for decision in decisions[-2:]] == ["fist", "rest"]


@settings(max_examples=60)
@given(share=st.floats(0, 1), bits=st.integers(0, 255))
def test_a_cut_replays_what_is_there_and_damage_is_a_clear_error(tmp_path_factory, share, bits):
    content, path = FIXTURE.read_bytes(), tmp_path_factory.mktemp("cut") / "cut.xdf"
    place = int(share * (len(content) - 1))
    path.write_bytes(content[:place])
    try:
        assert replay(path).different == 0
    except RecordingError as error:
        assert "no decisions" in str(error) or "not an XDF" in str(error)
    path.write_bytes(content[:place] + bytes([bits]) + content[place + 1 :])
    try:
        assert json.dumps(replay(path).differences)
    except NervelaneError as error:
        assert str(error)


def test_an_existing_file_is_never_recorded_over(tmp_path):
    (tmp_path / "take.xdf").write_text("precious")
    with pytest.raises(RecordingError, match="File exists"):
        Recorder(tmp_path / "take.xdf", "cpu", lambda stopped: None, pytest.fail).opened.result()
    assert (tmp_path / "take.xdf").read_text() == "precious"


def test_a_recording_of_format_2_opens_and_replays():
    report, decisions = replayed(FIXTURE.with_stem("recording-v2"))
    assert (report.hops, report.different) == (85, 0)
    assert {"fist", "asleep", "awaiting_rest"} <= {each.reason or each.label for each in decisions}
