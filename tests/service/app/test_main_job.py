"""Real recordings, from `train` through REST and LSL to a websocket. On the CPU, the playing is shortened."""

import json

import pytest

from tests.support.processes import run, running


def live_and_offline(service, backend, stream, model, file, short_reps, **settings):
    on_gpu = backend.name == "cuda"
    part = [] if on_gpu else ["--reps", short_reps]
    lines = run("predict", model, file, *part, "--backend", backend.name).stdout.splitlines()
    offline = [json.loads(line) for line in lines]

    service.call("PUT", "/v1/models/real", content=model.read_bytes())
    # A shared CI machine may stall for longer than the default deadline, and the skip would be right.
    body = {
        "source": {"name": stream},
        "model": "real",
        **({} if on_gpu else {"deadline_ms": 3000}),
        **settings,
    }
    assert service.call("PUT", "/v1/pipelines/main", json=body)["backend"] == backend.name
    with (
        service.subscribe("main") as subscriber,
        running("play", file, *part, "--name", stream, "--wait", "--speed", 10) as player,
    ):
        assert player.wait(120) == 0
        subscriber.wait(state="no_signal", sample=None)
    live = subscriber.hops()
    assert [(m["sample"], m["prediction"]) for m in live] == [(m["sample"], m["prediction"]) for m in offline]
    assert [m["probabilities"] for m in live] == [m["probabilities"] for m in offline]
    assert set(live[0]) == set(offline[0])
    assert [m["label"] for m in live] == [m["label"] for m in offline]
    return live


def test_emg(service, backend, stream, data, tmp_path):
    file, model = data / "emg_3dc/participant05.npz", tmp_path / "grip.safetensors"
    run("train", "emg", file, "--reps", "0-3", "-o", model, "--backend", backend.name)
    live = live_and_offline(service, backend, stream, model, file, short_reps="4")
    predicted = {message["prediction"] for message in live}
    # In repetition 4 the chuck grip is mostly unsure, and the rest gate holds back what is left of it.
    assert len(predicted) == 11 and predicted - {message["label"] for message in live} <= {"chuck_grip"}


@pytest.mark.slow
def test_eeg_with_fastica(service, backend, stream, data, tmp_path):
    *training, file = sorted(data.glob("eeg_mi/S007*.edf"))
    model = tmp_path / "imagery.safetensors"
    flags = ["--classes", "T1,T2", "-o", model, "--backend", backend.name, "--json"]
    fits = json.loads(run("train", "motor-imagery", *training, *flags).stdout)["fits"]
    (ica,) = [fit for fit in fits if fit["stage"] == "ica"]
    assert ica["removed"][0]["score"] == pytest.approx(1, abs=0.05)
    live = live_and_offline(service, backend, stream, model, file, short_reps="0-3", allow_no_rest=True)
    assert {message["label"] for message in live if message["state"] == "active"} == {"T1", "T2"}
