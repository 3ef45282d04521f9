"""Calibration by REST and in a terminal, with the simulated wearer on real LSL."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pylsl
import pytest
import pyxdf

from nervelane.pipelines import read_recording
from tests.support.models import signal_of
from tests.support.outlet import Amplifier, make_outlet
from tests.support.processes import run, wait_for
from tests.support.wearer import catch_attention, wearing

HAND, CALIBRATION = "/v1/pipelines/hand", "/v1/pipelines/hand/calibration"
QUICK = {"hold_s": 1.0, "rest_s": 1.0, "lead_s": 0, "reaction_s": 0.6, "repetitions": 1, "everyday_s": 0}


@pytest.fixture
def wearer(service, stream):
    """On the pipeline `hand`, whose deadline is so long that a busy machine spoils no cue."""
    with wearing(stream) as wearer:
        service.call("PUT", HAND, json={"source": {"name": stream}, "model": "grip", "deadline_ms": 5000})
        catch_attention(service, "hand", wearer)
        yield wearer


def once(service, state):
    return wait_for(lambda: (found := service.call("GET", CALIBRATION))["state"] == state and found, state)


def test_the_recording_has_the_cues_that_were_kept(service, wearer, stream):
    service.call("POST", CALIBRATION, json={"gestures": ["flexion", "extension"], "order": "listed", **QUICK})
    assert not service.status("hand")["armed"]
    service.call("PUT", "/v1/pipelines/twin", json={"source": {"name": stream}})
    wait_for(lambda: service.status("twin")["stream"])
    assert "being calibrated" in service.refused(
        409, "POST", "/v1/pipelines/twin/cue", json={"label": "fist"}
    )
    once(service, "review")
    service.call("POST", f"{CALIBRATION}/redo", json={"cue": 1})
    once(service, "review")
    done = service.call("POST", f"{CALIBRATION}/finish")
    assert "is over" in service.refused(409, "POST", f"{CALIBRATION}/redo", json={"cue": 3})
    service.call("DELETE", CALIBRATION)
    service.refused(404, "GET", CALIBRATION)

    path = service.data_dir / "recordings" / done["recording"]
    recording = read_recording(path)
    assert [trial.label for trial in recording.trials] == ["rest", "rest", "extension", "rest", "flexion"]
    streams = {each["info"]["name"][0]: each for each in pyxdf.load_xdf(path, dejitter_timestamps=False)[0]}
    kept = [cue for cue in done["cues"] if cue["state"] == "kept"]
    starts = streams[stream]["time_stamps"][[trial.start for trial in recording.trials]]
    np.testing.assert_allclose(starts, [cue["start"] + 0.6 for cue in kept], atol=0.002, rtol=0)
    assert len(streams["markers"]["time_series"]) == 6
    # The simulated flexors lie under the first electrode, and the extensors under the fifth.
    sizes = {t.label: signal_of(recording)[t.start : t.stop].std(axis=0) for t in recording.trials}
    assert (sizes["flexion"].argmax(), sizes["extension"].argmax()) == (0, 4)


def test_a_labs_own_markers_are_the_cues_and_an_edit_ends_it_with_nothing_lost(service, wearer, stream):
    lab = make_outlet(f"{stream}-lab", 1, 0, "string", "Markers")
    service.call("POST", CALIBRATION, json={"markers": {"name": f"{stream}-lab"}, "disarm": False, **QUICK})
    assert service.status("hand")["armed"]
    once(service, "cueing")
    lab.push_sample(["pinch"])
    wait_for(lambda: wearer.doing(pylsl.local_clock())[1] == "pinch")
    wait_for(lambda: service.call("GET", CALIBRATION)["cues"][0]["state"] == "kept")
    service.call("PATCH", HAND, json={"deadline_ms": 4000})
    failed = once(service, "failed")
    assert failed["recording"] in failed["problem"]
    path = service.data_dir / "recordings" / failed["recording"]
    (trial,) = wait_for(lambda: [trial for trial in read_recording(path).trials if trial.label == "pinch"])
    assert trial.stop > trial.start


def test_it_ends_with_other_things_by_default(service, wearer):
    cues = service.call("POST", CALIBRATION, json={"gestures": ["fist"], "repetitions": 1})["cues"]
    assert [cue["label"] for cue in cues] == ["rest", "fist", *["everyday activity"] * 6]
    assert cues[-1]["stop"] - cues[2]["start"] == pytest.approx(90)
    assert len({cue["suggestion"] for cue in cues[2:]}) == 6
    assert (cues[1]["position"], cues[1]["effort"]) == ("Elbow bent, forearm level", "as usual")


def test_without_a_signal_it_is_refused(service, stream):
    service.call("PUT", HAND, json={"source": {"name": stream}})
    assert "has no signal" in service.refused(409, "POST", CALIBRATION, json={"gestures": ["fist"]})
    assert service.status("hand")["armed"]


def test_the_command_trains_and_goes_live(service, wearer):
    flags = ["calibrate", "hand", "--url", service.url, "--gestures", "pinch", "--recipe", "emg-classic"]
    assert 'has a model "grip"' in run(*flags, "--model", "grip", check=False).stderr
    done = run(
        *flags, "--repetitions", 2, "--hold", 1.2, "--pause", 1.2, "--everyday", 3, "--go-live", "--json"
    )
    result, status = json.loads(done.stdout), service.status("hand")
    assert all(words in done.stderr for words in ("PINCH", "DO OTHER THINGS", "False starts in everyday"))
    assert result["held_out"]["classes"] == status["classes"] == ["pinch", "rest"]
    assert (status["model"], status["armed"]) == (result["model"], True)
    with service.subscribe("hand") as subscriber:
        service.call("POST", f"{HAND}/cue", json={"label": "rest", "seconds": 60})
        subscriber.wait(state="active", label="rest")
        service.call("POST", f"{HAND}/cue", json={"label": "pinch", "seconds": 60})
        subscriber.wait(state="active", label="pinch")


def test_the_command_adds_a_gesture(service, wearer):
    flags = ["calibrate", "hand", "--url", service.url, "--repetitions", 1, "--hold", 2.5, "--pause", 1]
    assert "--redo takes those" in run(*flags, "--add", "fist", check=False).stderr
    assert "pinch stands apart" in run(*flags, "--add", "pinch", "--model", "more", "--go-live").stderr
    assert service.status("hand")["classes"] == ["extension", "fist", "flexion", "open", "rest", "pinch"]


def test_the_command_waits_for_a_lost_armband_and_fails_for_mere_rest(service, stream, tmp_path):
    service.call("PUT", HAND, json={"source": {"name": stream}, "model": "grip", "deadline_ms": 5000})
    flags = ["calibrate", "hand", "--url", service.url, "--gestures", "fist,open", "--recipe", "emg-classic"]
    flags += [
        "--repetitions",
        2,
        "--hold",
        0.8,
        "--pause",
        0.8,
        "--reaction",
        0.2,
        "--everyday",
        0,
        "--go-live",
    ]
    command = [sys.executable, "-m", "nervelane.service.cli", *map(str, flags), "-o", tmp_path / "day.xdf"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            with Amplifier(stream, gesture="rest"):
                assert any("REST" in line for line in process.stderr)
            said = next(line for line in process.stderr if "repetition" not in line)
            assert (
                said == "No signal is coming in. Check the armband; the cues will resume when it is back.\n"
            )
            with Amplifier(stream, gesture="rest"):
                said = process.stderr.read()
            assert process.wait() == 1
        finally:
            process.kill()
    assert "must not go live" in said and not (tmp_path / "day.xdf").exists()
    assert (service.status("hand")["model"], service.status("hand")["armed"]) == ("grip", False)


def test_a_calibration_of_format_1_opens_whole():
    recording = read_recording(Path(__file__).parents[2] / "fixtures/calibration-v1.xdf")
    assert [tuple(trial) for trial in recording.trials] == [(10, 50, "rest", 0), (110, 150, "fist", 0)]
