"""The hand moves only when the wearer means it, over real LSL. The pipeline's own tests have the details."""

import contextlib
import itertools

import pytest

from nervelane.pipelines.journal.replay import replay
from nervelane.pipelines.simulation.emg import SimulatedEmg
from tests.support.jobs import when
from tests.support.misfits import MISFITS
from tests.support.models import CHANNELS, acted, grip, taps
from tests.support.outlet import Amplifier, unique_name
from tests.support.processes import Service, wait_for

HAND = "/v1/pipelines/hand"
MODES = [{"name": "power", "commands": ["fist"]}, {"name": "fine", "commands": {"fist": "pinch"}}]
SWITCH = {"sleep": "open", "mode": "extension", "modes": MODES}
PATIENT = {"deadline_ms": 2000, "policy": {"await_rest": True}}


def playing(signal, change=lambda signal: signal):
    """For an amplifier that sends this signal round and round."""
    changed = change(signal)
    return lambda chunk, first: changed.take(range(first, first + len(chunk)), axis=0, mode="wrap")


def rests(amplifier, subscriber, **fields):
    """Until the pipeline has seen half a second of it."""
    amplifier.gesture = "rest"
    start = subscriber.messages[subscriber.wait(prediction="rest", fresh=True, **fields)]["sample"]
    subscriber.wait(lambda message: (message["sample"] or 0) > start + 500)


def test_each_fault_of_fit_stops_commands_and_is_named(service, follow):
    steps = [step for name in SimulatedEmg.classes[1:] for step in (("rest", 0.7), (name, 2.3))]
    routine, rest = acted(("rest", 1), *steps), acted(("rest", 5))
    cases = {
        name: (
            reason,
            words,
            {"change": playing(rest if name in ("gain", "noisy", "loose") else routine, change)},
        )
        for name, (reason, words, change) in MISFITS.items()
    } | {"rate": ("rate", "declares 1000 Hz, but sends", {"sent_hz": 700, "gesture": "rest"})}
    with contextlib.ExitStack() as stack:
        subscribers = {}
        for name, (_, _, options) in cases.items():
            stack.enter_context(Amplifier(stream := unique_name(), chunks=(50,), **options))
            subscribers[name] = follow(name, {"name": stream}, **PATIENT)
        for name, (reason, words, _) in cases.items():
            subscribers[name].wait(state="bad_signal", reason=reason, since=0)
            misfit = service.status(name)["misfit"]
            assert misfit["reason"] == reason and words in misfit["detail"]


def test_commands_wait_for_rest_after_a_start_an_arming_and_a_dropout(service, follow, stream):
    subscriber = follow(**PATIENT)

    def rearm():
        for action in ("disarm", "arm"):
            service.call("POST", f"{HAND}/{action}")

    def drop_out():
        amplifier.is_silent, sent = True, amplifier.sent
        wait_for(lambda: amplifier.sent > sent + 600)
        amplifier.is_silent = False

    with Amplifier(stream) as amplifier:
        for interrupt in (lambda: None, rearm, drop_out):
            interrupt()
            start = subscriber.wait(reason="awaiting_rest", prediction="fist", fresh=True)
            wait_for(lambda start=start: len(subscriber.hops(start)) > 12)
            assert {message["label"] for message in subscriber.messages[start:]} == {"rest"}
            rests(amplifier, subscriber)
            amplifier.gesture = "fist"
            subscriber.wait(label="fist")


def test_the_switch_is_in_the_messages_the_status_and_an_exact_replay(service, follow, stream):
    subscriber = follow(deadline_ms=2000, policy={"await_rest": True, "switch": SWITCH})
    with Amplifier(stream, gesture="rest") as amplifier:
        rests(amplifier, subscriber, mode="power")
        name = service.call("POST", "/v1/recordings", json={"pipeline": "hand"})["name"]
        for gesture, fields in (
            ("extension", {"mode": "fine"}),
            ("fist", {"label": "pinch"}),
            ("open", {"state": "asleep"}),
        ):
            amplifier.gesture = gesture
            subscriber.wait(**fields)
            rests(amplifier, subscriber)
        status = service.status("hand")
        assert (status["asleep"], status["mode"], status["reason"]) == (True, "fine", "asleep")
        service.call("POST", f"{HAND}/switch", json={"asleep": False, "mode": "power"})
        subscriber.wait(state="active", mode="power")
        service.call("POST", f"/v1/recordings/{name}/stop")
    decisions = []
    report = replay(service.data_dir / "recordings" / name, on_hop=lambda each, _: decisions.append(each))
    assert report.different == 0 and "asleep" in {each.state for each in decisions}
    assert [mode for mode, _ in itertools.groupby(each.mode for each in decisions)] == [
        "power",
        "fine",
        "power",
    ]


def test_a_brief_gesture_that_a_second_model_hears_works_the_switch(service, follow, stream):
    service.upload("taps", taps())
    subscriber = follow(deadline_ms=2000, switch_model="taps", policy={"switch": {"sleep": "snap"}})
    assert "in use" in service.refused(409, "DELETE", "/v1/models/taps")
    with Amplifier(stream, change=playing(acted(("rest", 2), ("snap", 1.5)))):
        subscriber.wait(state="asleep")
        subscriber.wait(state="active")
    service.call("DELETE", HAND)
    service.call("DELETE", "/v1/models/taps")


@pytest.mark.parametrize(
    ("status", "patch", "words"),
    [
        (422, {"policy": {"switch": {"sleep": "snap"}}}, "names snap, but the gestures are"),
        (
            422,
            {"switch_model": "grip2", "policy": {"switch": {"sleep": "open"}}},
            "must be of brief gestures",
        ),
        (422, {"switch_model": "grip2"}, "has no effect"),
        (409, {"policy": {"switch": SWITCH}}, "other labels"),
    ],
)
def test_a_switch_that_cannot_work_or_would_surprise_the_controller_is_refused(
    service, follow, status, patch, words
):
    follow()
    assert words in service.refused(status, "PATCH", HAND, json=patch)
    assert 'no mode "fine"' in service.refused(422, "POST", f"{HAND}/switch", json={"mode": "fine"})


def test_sleep_survives_restarts_and_a_wake_does_not_arm(tmp_path, stream):
    body = {"source": {"name": stream}, "model": "grip", "deadline_ms": 2000, "policy": {"switch": SWITCH}}
    with Service(tmp_path) as service, Amplifier(stream, gesture="rest"):
        service.upload("grip", grip())
        service.call("PUT", HAND, json=body)
        service.call("POST", f"{HAND}/switch", json={"asleep": True, "mode": "fine"})
        service.process.kill()
        service.process.wait()
        service.start()
        with service.subscribe("hand") as subscriber:
            subscriber.wait(state="asleep", mode="fine", fresh=True)
            assert "active" not in {message["state"] for message in subscriber.messages}
            service.call("POST", f"{HAND}/disarm")
            woken = service.call("POST", f"{HAND}/switch", json={"asleep": False})
    assert (woken["asleep"], woken["armed"], woken["state"]) == (False, False, "disarmed")


def test_what_was_not_a_command_is_learned_and_the_gestures_still_work(service, follow, stream):
    subscriber = follow(deadline_ms=2000, policy={"await_rest": True, "caution": 0.5})
    assert "no recent command" in service.refused(409, "POST", f"{HAND}/not-a-command")

    def nearly_a_fist(chunk, first):
        chunk[:, CHANNELS.index("EMG3")] *= 1.5
        return chunk

    with Amplifier(stream, gesture="rest", change=nearly_a_fist) as amplifier:
        rests(amplifier, subscriber)
        amplifier.gesture = "fist"
        start = subscriber.wait(label="fist")
        wait_for(lambda: len(subscriber.hops(start)) > 25)
        rests(amplifier, subscriber)
        result = when(service, service.call("POST", f"{HAND}/not-a-command")["id"], "done")["result"]
        assert result["swapped"]
        amplifier.gesture = "fist"
        subscriber.wait(reason="everyday_activity", model_id=result["model_id"])
        rests(amplifier, subscriber)
        amplifier.change, amplifier.gesture = lambda chunk, first: chunk, "fist"
        subscriber.wait(label="fist")
