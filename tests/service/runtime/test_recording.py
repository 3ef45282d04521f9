"""Recording by REST and by `record`, and replay."""

import json

import numpy as np
import psutil
import pytest
import pyxdf

from nervelane.pipelines import read_recording, save_model
from tests.support.models import CHANNELS, emg, grip, held, save_npz, signal_of
from tests.support.outlet import Amplifier, holding, make_outlet
from tests.support.processes import Service, is_gone, run, running, wait_for

HAND = "/v1/pipelines/hand"


def essence(messages):
    return [(message["sample"], message["prediction"], message["label"]) for message in messages]


def is_subsequence(some, others):
    remaining = iter(others)
    return all(item in remaining for item in some)


def replayed(path):
    return [json.loads(line) for line in run("replay", path, "--decisions").stdout.splitlines()]


def test_a_run_with_a_drop_out_edits_and_a_swap_replays_without_its_models(
    service, backend, follow, stream, tmp_path
):
    for name, seed in (("first", 2), ("second", 3)):
        service.upload(name, grip(seed))
    cues = make_outlet(f"{stream}-cues", 1, 0, "string", "Markers")
    subscriber = follow(model="first")
    with Amplifier(stream) as amplifier:
        subscriber.wait(label="fist")
        body = {"pipeline": "hand", "name": "day", "markers": {"name": f"{stream}-cues"}}
        assert service.call("POST", "/v1/recordings", json=body)["state"] == "recording"
        start = subscriber.wait(fresh=True)
        assert "being recorded" in service.refused(409, "POST", "/v1/recordings", json={"pipeline": "hand"})
        assert "stop first" in service.refused(409, "DELETE", "/v1/recordings/day.xdf")
        wait_for(cues.have_consumers)
        cues.push_sample(["öffnen"])
        amplifier.is_silent = True
        subscriber.wait(state="no_signal")
        amplifier.gesture, amplifier.is_silent = "open", False
        subscriber.wait(label="open")
        service.call("PATCH", HAND, json={"policy": {"threshold": 1, "vote": 9}})
        subscriber.wait(state="rejected")
        service.call("PATCH", HAND, json={"model": "second", "policy": {"threshold": None, "vote": None}})
        service.call("POST", f"{HAND}/disarm")
        subscriber.wait(state="disarmed", fresh=True)
        service.call("POST", f"{HAND}/arm")
        subscriber.wait(label="open", model="second")
    with Amplifier(stream, gesture="flexion"):
        end = subscriber.wait(label="flexion")
        assert service.call("POST", "/v1/recordings/day.xdf/stop")["state"] == "stored"
    assert "exists" in service.refused(409, "POST", "/v1/recordings", json=body)
    file = tmp_path / "day.xdf"
    file.write_bytes(service.http.get("/v1/recordings/day.xdf/file").content)
    for path in (HAND, "/v1/models/first", "/v1/models/second", "/v1/recordings/day.xdf"):
        service.call("DELETE", path)

    report = json.loads(run("replay", file, "--json").stdout)
    assert (report["different"], report["backend"]) == (0, backend.name)
    live, again = essence(subscriber.hops(start + 1, end + 1)), essence(replayed(file))
    # In order, and not one to one: a disarm overtakes a message that is still waiting to be sent.
    assert len(live) > 15
    assert is_subsequence(live, again)

    streams = pyxdf.load_xdf(file)[0]
    (markers,), signals = (
        [each for each in streams if each["info"]["type"] == [kind]] for kind in ("Markers", "EMG")
    )
    assert markers["time_series"] == [["öffnen"]]
    assert len(signals) == 2
    assert signals[0]["time_series"][0].tolist() in held("fist").tolist()
    recording = read_recording(file)
    assert (recording.channels, recording.classes) == (CHANNELS, ("öffnen",))
    np.testing.assert_array_equal(signal_of(recording), np.vstack([each["time_series"] for each in signals]))


def test_kill_9_loses_at_most_a_second_and_a_full_disk_only_the_recording(stream, tmp_path):
    with Service(tmp_path) as service, Amplifier(stream):
        service.upload("grip", grip())
        service.call("PUT", HAND, json=holding(stream))
        folder = service.data_dir / "recordings"
        service.call("PUT", "/v1/recordings/take-2.xdf", content=b"another day")
        with service.subscribe("hand") as subscriber:
            service.call("POST", "/v1/recordings", json={"pipeline": "hand", "name": "take.xdf"})
            wait_for(lambda: len(subscriber.hops()) > 40)
            engine = service.engine()
            engine.kill()
            wait_for(lambda: is_gone(engine))
            lost = subscriber.wait(state="no_signal")
            assert (
                subscriber.hops(0, lost)[-1]["sample"] - replayed(folder / "take.xdf")[-1]["sample"] <= 1000
            )

            service.wait_for_status("hand", "take-3.xdf", "recording")
            subscriber.wait(label="fist")
            wait_for(lambda: (folder / "take-3.xdf").stat().st_size > 100_000)
            room = (folder / "take-3.xdf").stat().st_size + 20_001
            service.engine().rlimit(psutil.RLIMIT_FSIZE, (room, room))
            status = wait_for(
                lambda: (s := service.call("GET", "/v1/recordings/take-3.xdf"))["state"] == "failed" and s
            )
            assert "has stopped: File too large" in status["problem"]
            subscriber.wait(label="fist", fresh=True)
            assert service.status("hand")["recording"] is None
        assert replayed(folder / "take-3.xdf")[-1]["label"] == "fist"
        assert "has stopped" in service.status("hand")["warnings"][-1]

        service.engine().rlimit(psutil.RLIMIT_FSIZE, (0, room))
        service.refused(507, "POST", "/v1/recordings", json={"pipeline": "hand", "name": "refused"})
        service.engine().kill()
        wait_for(
            lambda: service.http.post("/v1/recordings", json={"pipeline": "hand", "name": "cut"}).is_success
        )
        service.process.kill()
        service.process.wait()

        service.start()
        service.wait_for_status("hand", "cut-2.xdf", "recording")
        service.call("POST", "/v1/recordings/cut.xdf/stop")
        assert not (service.data_dir / "pipelines/hand.recording").exists()
        found = {each["name"]: each["problem"] for each in service.call("GET", "/v1/recordings")}
        assert found.pop("take-2.xdf") is found.pop("cut-2.xdf") is None
        causes = {"cut.xdf": "was killed", "take.xdf": "engine stopped", "take-3.xdf": "File too large"}
        assert found.keys() == causes.keys()
        assert all(causes[name] in problem for name, problem in found.items()), found
        assert "nervelane_failed_recordings 3.0" in service.http.get("/metrics").text
        service.call("DELETE", "/v1/recordings/cut.xdf")
        assert "nervelane_failed_recordings 2.0" in service.http.get("/metrics").text


def test_cues_are_a_recordings_labels_and_an_edit_loses_no_file(service, follow, stream):
    subscriber = follow(model=None)
    with Amplifier(stream):
        subscriber.wait(state="idle")
        service.call("POST", "/v1/recordings", json={"pipeline": "hand", "name": "cued"})
        for label, seconds in (("fist", 60), ("open", 0.4)):
            service.call("POST", f"{HAND}/cue", json={"label": label, "seconds": seconds})
            cued_at = service.call("GET", "/v1/time")["time"]
            subscriber.wait(lambda message, end=cued_at + 1.2: message["sent_at"] > end)
        service.call("PATCH", HAND, json={"deadline_ms": 200})
        service.wait_for_status("hand", "cued-2.xdf", "recording")
        service.call("POST", "/v1/recordings/cued.xdf/stop")
    states = [service.call("GET", f"/v1/recordings/{name}.xdf")["state"] for name in ("cued", "cued-2")]
    assert states == ["stored", "stored"]
    fist, opening = read_recording(service.data_dir / "recordings/cued.xdf").trials
    assert (fist.label, opening.label) == ("fist", "open")
    assert (opening.start - fist.stop, opening.stop - opening.start) == pytest.approx((200, 200), abs=2)


def test_the_record_command_makes_a_file_to_train_on_and_to_replay(stream, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(grip(), "grip.safetensors")
    with running("play", save_npz(tmp_path / "arm.npz", emg()), "--name", stream, "--wait", "--speed", 4):
        flags = ["--markers", f"{stream}-markers", "--model", "grip.safetensors", "--backend", "cpu"]
        run("record", "-o", "take.xdf", "--name", stream, "--seconds", 3, *flags)
    recording = read_recording("take.xdf")
    np.testing.assert_array_equal(signal_of(recording), signal_of(emg())[: recording.samples])
    assert {(2000, "fist"), (4000, "rest")} <= {(trial.start, trial.label) for trial in recording.trials}
    run(
        "train",
        "emg-classic",
        "take.xdf",
        "--event-duration",
        "next",
        "--classes",
        "rest,fist",
        "-o",
        "new.safetensors",
    )
    assert "none differ" in run("replay", "take.xdf").stdout
    assert "must be a new file" in run("record", "-o", "take.xdf", "--name", stream, check=False).stderr


def test_the_record_command_through_a_service(service, follow, stream, tmp_path):
    subscriber = follow(model=None)
    with Amplifier(stream):
        subscriber.wait(state="idle")
        run("record", "-o", tmp_path / "take.xdf", "--pipeline", "hand", "--url", service.url, "--seconds", 1)
    assert read_recording(tmp_path / "take.xdf").samples > 500
    assert not [file for file in service.call("GET", "/v1/recordings") if file["name"].startswith("record-")]
    assert "no decisions to replay" in run("replay", tmp_path / "take.xdf", check=False).stderr


def test_another_amplifiers_markers_are_not_recorded(service, stream):
    other = make_outlet(f"{stream}-2-markers", 1, 0, "string", "Markers")
    with Amplifier(stream), Amplifier(f"{stream}-2"):
        service.call("PUT", "/v1/pipelines/hand", json={"source": {"name": stream}})
        wait_for(lambda: service.status("hand")["has_signal"])
        service.call("POST", "/v1/recordings", json={"pipeline": "hand", "name": "beside"})
        wait_for(lambda: "another amplifier" in str(service.status("hand")) or other.have_consumers())
        assert not other.have_consumers()
        service.call("POST", "/v1/recordings/beside.xdf/stop")
