"""A running pipeline learns from its use, changes its gestures, and keeps a history."""

import json

from tests.support.jobs import when
from tests.support.outlet import Amplifier
from tests.support.processes import run, wait_for

HAND = "/v1/pipelines/hand"


def hold(amplifier, *gestures):
    """Each for a second and a half of signal, and after rest."""
    for gesture in (step for each in gestures for step in ("rest", each)):
        amplifier.gesture, until = gesture, amplifier.sent + 1500
        wait_for(lambda until=until: amplifier.sent > until)


def test_it_learns_from_use_and_from_feedback_and_goes_back_to_its_calibration(service, follow, stream):
    subscriber = follow(deadline_ms=3000)
    assert "setting learning" in service.refused(409, "POST", f"{HAND}/feedback", json={})
    service.call("PATCH", HAND, json={"learning": {"every_s": None}})
    assert "no class" in service.refused(422, "POST", f"{HAND}/feedback", json={"meant": "wave"})
    assert "no signal" in service.refused(409, "POST", f"{HAND}/feedback", json={"meant": "fist"})
    with Amplifier(stream, gesture="rest") as amplifier:
        subscriber.wait(state="active")
        hold(amplifier, "fist", "open")
        job = service.call("POST", f"{HAND}/learn")
        wait_for(lambda: service.http.get(f"/v1/models/{job['request']['model']}").is_success)
        assert service.status("hand")["model"] == "grip", "no swap may interrupt a grip"
        amplifier.gesture = "rest"
        assert when(service, job["id"], "done")["result"]["swapped"]

        service.call("POST", f"{HAND}/disarm")
        hold(amplifier, "pinch")  # It is the last movement all the same.
        amplifier.gesture = "rest"
        told = when(service, service.call("POST", f"{HAND}/feedback", json={"meant": "fist"})["id"], "done")
        assert (told["result"]["swapped"], told["result"]["updates_from_use"]) == (True, 2)
        service.call("POST", f"{HAND}/arm")
        hold(amplifier, "pinch")
        subscriber.wait(label="fist", model=told["result"]["name"])

        amplifier.gesture = "rest"
        service.call("PATCH", HAND, json={"learning": {"every_s": 1}})
        (idle, *_) = wait_for(
            lambda: [j for j in service.call("GET", "/v1/jobs") if j["created_at"] > told["ended_at"]]
        )
        assert not when(service, idle["id"], "done")["result"]["swapped"]
        service.call("PATCH", HAND, json={"learning": None})
    assert service.status("hand")["calibrated_model"] == "grip"
    service.refused(409, "DELETE", "/v1/models/grip", params={"force": True})
    status = service.call("POST", f"{HAND}/unlearn")
    assert (status["model"], status["calibrated_model"]) == ("grip", None)
    assert "learned nothing" in service.refused(409, "POST", f"{HAND}/unlearn")
    wait_for(lambda: not any("learned" in each["name"] for each in service.call("GET", "/v1/recordings")))


def test_a_dropped_gesture_waits_for_a_disarm_and_the_history_has_what_was_commanded(
    service, follow, stream, tmp_path
):
    subscriber, path = follow("arm", deadline_ms=3000), "/v1/history/arm"
    with Amplifier(stream):
        subscriber.wait(label="fist")
        request = {"kind": "gestures", "pipeline": "arm", "model": "fewer", "drop": ["open"]}
        result = when(service, service.call("POST", "/v1/jobs", json=request)["id"], "done")["result"]
        assert "open" not in result["classes"] and "isarm" in result["not_swapped_because"]
    service.call("POST", f"{path}/practice", json={"targets": 8, "reached": 5})
    service.call("DELETE", "/v1/models/fewer")
    service.call("PATCH", "/v1/pipelines/arm", json={"history": False})
    service.refused(409, "POST", f"{path}/practice", json={"targets": 8, "reached": 5})
    assert service.call("GET", path, params={"until": "2001-01-01"}) == []
    done = run("history", "arm", "--url", service.url, "--csv", tmp_path / "days.csv", "--delete", "--json")
    days = json.loads(done.stdout)
    assert {name for day in days for name in day["commands"]} == {"fist"} and days[-1]["practice"][0][
        "reached"
    ] == 5
    assert "command_count,fist," in (tmp_path / "days.csv").read_text() and service.call("GET", path) == []
