"""Pipelines over REST: messages, edits, arming and swaps."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from nervelane.pipelines import Policy, train
from nervelane.pipelines.models.file import to_bytes
from tests.support.models import altered, emg, grip, recipe
from tests.support.outlet import Amplifier, holding
from tests.support.processes import wait_for

HAND = "/v1/pipelines/hand"
FIELDS = {
    *(
        "run",
        "seq",
        "sent_at",
        "valid_for_ms",
        "fresh",
        "sample",
        "timestamp",
        "latency_ms",
        "model",
        "model_id",
    ),
    *("state", "reason", "label", "prediction", "confidence", "probabilities", "controls"),
}


def test_the_message_form(service, follow, stream):
    subscriber = follow(safe_label="stop")
    waiting = subscriber.messages[subscriber.wait()]
    with Amplifier(stream) as amplifier:
        active = subscriber.messages[subscriber.wait(label="fist", fresh=True)]
        amplifier.gesture = "rest"
        subscriber.wait(state="active", prediction="rest", label="stop")
    assert all(set(message) == FIELDS for message in subscriber.messages)
    assert [waiting[key] for key in ("state", "label", "sample", "timestamp", "prediction", "fresh")] == [
        *("no_signal", "stop", None, None, None, False)
    ]
    assert (active["model"], active["model_id"], active["valid_for_ms"]) == ("grip", grip().id, 250)
    assert active["confidence"] == active["probabilities"][active["prediction"]]
    assert sum(active["probabilities"].values()) == pytest.approx(1)
    assert active["latency_ms"] == pytest.approx(1000 * (active["sent_at"] - active["timestamp"]), abs=0.01)
    assert waiting["sent_at"] < active["sent_at"] < service.call("GET", "/v1/time")["time"]
    assert {after["seq"] - before["seq"] for before, after in pairwise(subscriber.messages)} == {1}
    assert service.status("hand")["classes"] == list(grip().classes)


def test_a_slow_hop_is_repeated_by_the_heartbeat(service, follow, stream):
    service.upload("slow", train(recipe(window_ms=400, hop_ms=400), [emg()], backend="cpu"))
    subscriber = follow(model="slow", policy={"vote": 1})
    with Amplifier(stream):
        index = subscriber.wait(label="fist", fresh=False)
    repeat, before = subscriber.messages[index], subscriber.messages[index - 1]
    assert (repeat["sample"], repeat["seq"]) == (before["sample"], before["seq"] + 1)


def test_the_policy_changes_without_reopening_the_stream(service, follow, stream):
    subscriber = follow()
    with Amplifier(stream):
        run = subscriber.messages[subscriber.wait(label="fist")]["run"]
        status = service.call("PATCH", HAND, json={"policy": {"vote": 101}})
        assert status["policy"] == Policy(vote=101, await_rest=False).model_dump()
        subscriber.wait(state="rejected", prediction="fist")
        assert service.call("PATCH", HAND, json={"policy": {"vote": None}})["policy"]["vote"] == "evidence"
        subscriber.wait(label="fist", run=run)


def test_another_source_keeps_the_subscribers(service, follow, stream):
    subscriber = follow()
    with Amplifier(stream), Amplifier(f"{stream}-2", gesture="open"):
        run = subscriber.messages[subscriber.wait(label="fist")]["run"]
        service.call("PATCH", HAND, json={"source": {"name": f"{stream}-2"}})
        assert subscriber.messages[subscriber.wait(label="open")]["run"] != run


def test_disarming_is_immediate_and_outlasts_edits_and_swaps(service, follow, stream):
    subscriber = follow(deadline_ms=3000)
    with Amplifier(stream):
        subscriber.wait(label="fist")
        assert service.call("POST", f"{HAND}/disarm")["armed"] is False
        disarmed_at = service.call("GET", "/v1/time")["time"]
        service.call("PATCH", HAND, json={"model": "grip2"})
        service.call(
            "PUT",
            HAND,
            json=holding(stream, deadline_ms=3000, policy={"vote": 3})
            | {"source": {"name": stream, "type": "EMG"}},
        )
        subscriber.wait(state="disarmed", prediction="fist", model="grip")
        assert {m["state"] for m in subscriber.messages[:] if m["sent_at"] > disarmed_at} == {"disarmed"}
        start = len(subscriber.messages)
        service.call("POST", f"{HAND}/arm")
        active = subscriber.wait(label="fist", since=start)
    assert subscriber.hops(start, active)[-1]["state"] == "rejected", "arming must clear the vote"


def test_with_manual_rearming_a_fault_disarms(service, follow, stream):
    subscriber = follow(rearm="manual", deadline_ms=600)
    with Amplifier(stream) as amplifier:
        subscriber.wait(label="fist")
        amplifier.is_silent = True
        disarmed = subscriber.wait(state="disarmed")
        assert subscriber.messages[disarmed]["sent_at"] - subscriber.hops(0, disarmed)[-1]["timestamp"] >= 0.6
        amplifier.is_silent = False
        wait_for(lambda: len(subscriber.hops(disarmed)) > 10)
        assert {message["state"] for message in subscriber.messages[disarmed:]} == {"disarmed"}
        service.call("POST", f"{HAND}/arm")
        subscriber.wait(label="fist")


def test_a_hundred_swaps_lose_no_hop(service, follow, stream):
    names = {grip().id: "grip", grip(seed=1).id: "grip2"}
    subscriber = follow(deadline_ms=3000, policy={"check_fit": False})  # It is sent five times too fast.
    with Amplifier(stream, sent_hz=5000, chunks=(50,)):
        subscriber.wait(label="fist")
        for swap in range(100):
            assert (
                service.call("PATCH", HAND, json={"model": ["grip2", "grip"][swap % 2]})["state"]
                != "warming_up"
            )
        subscriber.wait(label="fist")
    hops = subscriber.hops()
    assert {after["sample"] - before["sample"] for before, after in pairwise(hops)} == {50}
    assert sum(after["model_id"] != before["model_id"] for before, after in pairwise(hops)) == 100
    assert all(
        message["model"] == names[message["model_id"]] and message["prediction"] == "fist" for message in hops
    )


def test_rollback(service, follow, stream):
    subscriber = follow()
    assert "no other model" in service.refused(409, "POST", f"{HAND}/rollback")
    service.upload("trial", grip(seed=2))
    assert service.call("PATCH", HAND, json={"model": "trial"})["previous_model"] == "grip"
    with Amplifier(stream):
        subscriber.wait(label="fist", model="trial")
        assert service.call("POST", f"{HAND}/rollback")["model"] == "grip"
        subscriber.wait(label="fist", model="grip")
    assert "rollback" in service.call("GET", "/v1/models/trial")["needed_by"][0]
    assert "force=true" in service.refused(409, "DELETE", "/v1/models/trial")
    service.call("DELETE", "/v1/models/trial", params={"force": True})
    service.upload("trial", grip(seed=3))
    assert "replaced or deleted" in service.refused(409, "POST", f"{HAND}/rollback")


def test_other_classes_need_a_disarmed_pipeline(service, follow):
    follow()
    service.upload("fewer", grip(classes=("rest", "fist")))
    assert "Disarm" in service.refused(409, "PATCH", HAND, json={"model": "fewer"})
    service.call("POST", f"{HAND}/disarm")
    assert service.call("PATCH", HAND, json={"model": "fewer"})["classes"] == ["rest", "fist"]


def test_a_disarm_overrules_an_arm_that_still_waits(service, follow, stream):
    service.upload("long", train(recipe(window_ms=1800), [emg()], backend="cpu"))
    subscriber = follow()
    with Amplifier(stream, sent_hz=400), ThreadPoolExecutor() as threads:
        subscriber.wait(prediction="fist")
        swap = threads.submit(service.call, "PATCH", HAND, json={"model": "long"})
        wait_for(lambda: '"long"' in (service.data_dir / "pipelines/hand.json").read_text())
        with socket.create_connection(("127.0.0.1", service.port)) as arming:
            arming.sendall(f"POST {HAND}/arm HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            subscriber.wait(fresh=True, since=len(subscriber.messages) + 3)
            assert service.call("POST", f"{HAND}/disarm")["armed"] is False
            assert not swap.done(), "a disarm must not wait for an edit"
            assert b" 409 " in arming.recv(1000)
    assert service.status("hand")["armed"] is False


def test_a_model_without_rest_is_refused_unless_it_is_gated_or_allowed(service):
    service.upload("restless", grip(classes=("fist", "open")))
    body = {"source": {"name": "absent"}, "model": "restless"}
    assert "allow_no_rest" in service.refused(422, "PUT", HAND, json=body)
    service.refused(404, "GET", HAND)
    service.call("PUT", HAND, json=body | {"allow_no_rest": True}, expect=[201])
    service.call("PUT", HAND, json=body | {"markers": {"source": {"type": "Markers"}}}, expect=[200])


def test_bad_requests_get_clear_errors_and_disturb_nothing(service, follow, stream):
    subscriber = follow(deadline_ms=3000)
    service.upload("other-rate", train(recipe(), [altered(emg(), rate_hz=500)], backend="cpu"))
    file, as_json = to_bytes(grip(seed=1)), {"content-type": "application/json"}
    good = {"source": {"name": stream}, "model": "grip"}
    requests = [
        (422, "PUT", "/v1/models/bad", {"content": b"junk"}, "not a model file"),
        (422, "PUT", "/v1/models/grip2", {"content": file[:-1]}, "cut short"),
        (422, "PUT", "/v1/models/grip2", {"content": file[:-1] + bytes([file[-1] ^ 1])}, "damaged"),
        (409, "PUT", "/v1/models/grip", {"content": file}, "in use by the pipeline hand"),
        (409, "DELETE", "/v1/models/grip", {}, "in use"),
        (404, "GET", "/v1/models/grips", {}, 'did you mean "grip'),
        (422, "PUT", HAND, {"content": b"{", "headers": as_json}, "not valid JSON"),
        (
            415,
            "PUT",
            HAND,
            {"content": json.dumps(good), "headers": {"content-type": "text/plain"}},
            "Content-Type",
        ),
        (422, "PUT", HAND, {"json": good | {"source": {}}}, "name, type or source_id"),
        (422, "PUT", HAND, {"json": good | {"model": "absent"}}, 'no model "absent"'),
        (422, "PATCH", HAND, {"json": {"policy": {"treshold": 0.5}}}, 'did you mean "threshold"'),
        (422, "PATCH", HAND, {"json": {"modle": None}}, 'did you mean "model"'),
        (422, "PATCH", HAND, {"json": {"policy": {"vote": 0}}}, "policy.vote"),
        (422, "PATCH", HAND, {"json": {"safe_label": "fist"}}, "must mean stop"),
        (422, "PATCH", HAND, {"json": {"source": {"unit": "furlongs"}}}, "not a unit"),
        (422, "PATCH", HAND, {"json": {"device": 63}}, "GPU 63"),
        (
            409,
            "PATCH",
            HAND,
            {"json": {"model": "other-rate", "policy": {"vote": 9}}},
            "8 channels at 500 Hz",
        ),
        (404, "POST", "/v1/pipelines/foot/arm", {}, 'no pipeline "foot"'),
        (405, "POST", HAND, {}, "Method"),
    ]
    with Amplifier(stream):
        start = subscriber.wait(label="fist")
        before, stored = service.status("hand"), (service.data_dir / "pipelines/hand.json").read_bytes()
        for status, method, path, options, words in requests:
            assert words in service.refused(status, method, path, **options)
        end = subscriber.wait(fresh=True)
        after = service.status("hand")
    assert {(m["label"], m["model"]) for m in subscriber.messages[start:end]} == {("fist", "grip")}
    assert {b["sample"] - a["sample"] for a, b in pairwise(subscriber.hops(start - 1, end + 1))} == {50}
    assert all(after[key] == before[key] for key in ("model", "policy", "source", "previous_model", "device"))
    assert (service.data_dir / "pipelines/hand.json").read_bytes() == stored
    assert service.http.get("/v1/models/grip2/file").content == file
    service.call("DELETE", "/v1/models/other-rate")


def test_deleting_a_pipeline_ends_with_a_safe_message(service, follow, stream):
    subscriber = follow()
    with Amplifier(stream):
        subscriber.wait(label="fist")
        service.call("DELETE", HAND)
        wait_for(lambda: not subscriber.is_connected)
    assert subscriber.messages[-1]["state"] == "no_signal"
    with pytest.raises(InvalidStatus, match="404"), connect(service.socket_url("hand"), proxy=None):
        pass


def test_stalled_subscribers_get_the_newest_and_leave_the_rest_whole(service, follow, stream):
    service.upload("brisk", train(recipe(hop_ms=5), [emg()], backend="cpu"))
    subscriber = follow(model="brisk", deadline_ms=3000)
    small = socket.socket()
    small.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    small.connect(("127.0.0.1", service.port))
    with Amplifier(stream), connect(service.socket_url("hand"), sock=small, max_queue=1) as stalled:
        start = subscriber.wait(label="fist")
        wait_for(lambda: len(subscriber.hops(start)) > 300)
        service.call("POST", f"{HAND}/disarm")
        seen = [json.loads(stalled.recv())]
        while seen[-1]["state"] != "disarmed":
            seen.append(json.loads(stalled.recv()))
    assert len(seen) < 150
    assert max(after["seq"] - before["seq"] for before, after in pairwise(seen)) > 100
    assert {after["sample"] - before["sample"] for before, after in pairwise(subscriber.hops()[:300])} == {5}


def test_metrics_streams_recipes_and_docs(service, follow, stream):
    subscriber = follow()
    with Amplifier(stream):
        subscriber.wait(label="fist")
        (found,) = [each for each in service.call("GET", "/v1/streams") if each["name"] == stream]
        families = text_string_to_metric_families(service.http.get("/metrics").text)
    assert (found["channels"], found["rate"], found["type"]) == (8, 1000, "EMG")
    values = {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}
    assert values["nervelane_hops_total", "hand"] >= 4, "the first command is the fourth hop"
    assert values["nervelane_latency_seconds_count", "decode", "hand"] > 0
    assert values["nervelane_subscribers", "hand"] == values["nervelane_engine_ready", "0"] == 1
    assert values["nervelane_reconnects_total", "hand"] == values["nervelane_state", "disarmed", "hand"] == 0

    recipes = service.call("GET", "/v1/recipes")
    assert recipes["presets"]["emg"]["window_ms"] == 200
    assert "classifiers" in recipes["schema"]["properties"]
    page = service.http.get("/docs").text
    assert "//" not in page.replace("<!DOCTYPE", "")
    assert service.http.get("/docs/files/swagger-ui-bundle.js").is_success
