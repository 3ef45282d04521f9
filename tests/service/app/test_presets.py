"""The presets over LSL, on simulated signals. `emg` and `motor-imagery` are in test_main_job.py."""

import dataclasses
import socket

import pytest
from pythonosc.osc_message import OscMessage

from nervelane.pipelines import predict, train
from nervelane.pipelines.journal.replay import replay
from nervelane.pipelines.lsl.player import Player
from nervelane.pipelines.simulation.presets import simulated_for
from tests.support.models import emg, recipe
from tests.support.outlet import Amplifier
from tests.support.processes import PATIENCE_S, wait_for
from tests.support.selecting import speller, spelling

PLAYED_S = 8


@pytest.mark.parametrize("preset", ["emg-classic", "emg-hd", "emg-proportional", "ssvep", "p300"])
def test_live_decisions_are_those_of_predict(service, backend, stream, preset):
    model, whole = train(preset, [simulated_for(preset, 0)], backend=backend.name), simulated_for(preset, 1)
    samples = round(PLAYED_S * whole.rate_hz)
    played = dataclasses.replace(whole, samples=samples, trials=whole.trials_between(0, samples))
    service.upload(preset, model)
    # A shared machine may stall for longer than the default deadline, and the skip would be right.
    body = {"source": {"name": stream}, "model": preset, "deadline_ms": 3000}
    if preset == "p300":
        assert "decides on markers" in service.refused(422, "PUT", "/v1/pipelines/live", json=body)
        body["markers"] = {"source": {"name": f"{stream}-markers"}}
    status = service.call("PUT", "/v1/pipelines/live", json=body)
    assert status["controls"] == model.describe()["controls"]
    expected = list(predict(model, played, backend=backend.name))
    with service.subscribe("live") as subscriber:
        player = Player(played, stream, speed=2 if preset == "p300" else 8)
        player.wait_for_consumer()
        wait_for(lambda: not any("arker" in text for text in service.status("live")["warnings"]))
        player.play()
        subscriber.wait(sample=expected[-1].sample, since=0)
        budget = service.status("live")["delay_budget_ms"]
        del player
        last = subscriber.messages[subscriber.wait(state="no_signal", sample=None)]
    fields = ("sample", "state", "label", "probabilities", "controls", "event", "evidence")
    assert [[hop.get(name) for name in fields] for hop in subscriber.hops()] == [
        [getattr(decision, name) for name in fields] for decision in expected
    ]
    assert any(d.label != "rest" or any(d.controls.values()) for d in expected)
    assert last["controls"] == model.safe_controls
    assert budget["transport"] is not None
    assert (preset == "p300") == any(message["state"] == "idle" for message in subscriber.messages)


def test_a_word_is_spelled_over_lsl_and_each_letter_is_sent_once(service, backend, stream):
    service.upload("speller", speller())
    body = {"source": {"name": stream}, "model": "speller", "deadline_ms": 3000}
    service.call(
        "PUT", "/v1/pipelines/live", json=body | {"markers": {"source": {"name": f"{stream}-markers"}}}
    )
    with service.subscribe("live") as subscriber:
        player = Player(spelling("BG", rounds=5), stream, speed=3)
        player.wait_for_consumer()
        wait_for(lambda: not any("arker" in text for text in service.status("live")["warnings"]))
        player.play()
        subscriber.wait(events=2, reason="repeat", since=0)
    commands = [message for message in subscriber.messages if message["label"] != "rest"]
    assert [(each["label"], each["event"]["selection"], each["events"]) for each in commands] == [
        ("B", "B", 1),
        ("G", "G", 2),
    ]


def test_controls_are_safe_when_disarmed_reach_osc_and_replay(service, follow, stream):
    service.upload("speedy", train(recipe(speed={}), [emg()], backend="cpu"))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver, Amplifier(stream):
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(PATIENCE_S)
        outputs = [{"kind": "osc", "port": receiver.getsockname()[1]}]
        subscriber = follow(model="speedy", outputs=outputs, policy={"ramp_ms": 2000, "speed_map": "fuzzy"})
        while (values := OscMessage(receiver.recv(65536)).params)[1] != "fist":
            assert values[5] == 0
        assert values[5] == pytest.approx(50 / 2000)
        name = service.call("POST", "/v1/recordings", json={"pipeline": "hand"})["name"]
        subscriber.wait(lambda message: message["controls"]["speed"] > 0.3)
        assert "other classes or controls" in service.refused(
            409, "PATCH", "/v1/pipelines/hand", json={"model": "grip"}
        )
        service.call("POST", "/v1/pipelines/hand/disarm")
        subscriber.wait(state="disarmed", prediction="fist")
        service.call("POST", f"/v1/recordings/{name}/stop")
    assert all(m["controls"] == {"speed": 0} for m in subscriber.messages if m["state"] != "active")
    found = replay(service.data_dir / "recordings" / name)
    assert (found.different, found.hops > 0) == (0, True)
