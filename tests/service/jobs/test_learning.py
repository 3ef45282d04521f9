"""A running pipeline learns from its use, changes its gestures, and keeps a history."""

import json

import pytest

from nervelane.pipelines import train
from nervelane.pipelines.lsl.player import Player
from tests.support.jobs import when
from tests.support.models import save_npz
from tests.support.outlet import Amplifier
from tests.support.processes import run, wait_for
from tests.support.selecting import CENTRED, imaginer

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


@pytest.mark.slow
def test_a_model_of_eeg_is_centred_on_a_new_person_as_it_runs(service, stream):
    service.upload("others", train(CENTRED, [imaginer(1), imaginer(2)], backend="cpu"))
    body = {"source": {"name": stream}, "model": "others", "deadline_ms": 3000, "learning": {"every_s": None}}
    service.call("PUT", "/v1/pipelines/cap", json=body)
    with service.subscribe("cap") as subscriber:
        player = Player(imaginer(3), stream, speed=25)
        player.wait_for_consumer()
        player.play()
        subscriber.wait(sample=imaginer(3).samples - 1, since=0)
        result = when(service, service.call("POST", "/v1/pipelines/cap/learn")["id"], "done")["result"]
    assert result["swapped"] and "centred on it" in result["comparison"]


def test_a_study_across_people_is_a_job(service, tmp_path):
    for number in (1, 2):
        content = save_npz(tmp_path / "one.npz", imaginer(number)).read_bytes()
        service.call("PUT", f"/v1/recordings/p{number}.npz", content=content)
    entry = {"name": "centred", "recipe": CENTRED.model_dump(mode="json")}
    body = {"kind": "study", "people": {"a": ["p1.npz"], "b": ["p2.npz"]}, "recipes": [entry], "by": "person"}
    job = when(service, service.call("POST", "/v1/jobs", json=body)["id"], "done", "failed")
    assert (job["problem"], job["files"]) == (None, ["folds.csv", "people.csv", "report.html", "table.csv"])
    assert [row["balanced_accuracy"] > 0.7 for row in job["result"]["people"]] == [True, True]
    service.refused(422, "POST", "/v1/jobs", json=body | {"people": {"a": ["absent.npz"]}})
    (tmp_path / "own.yaml").write_text(json.dumps(entry["recipe"]))
    job = service.call("POST", "/v1/jobs", json=body | {"recipes": [str(tmp_path / "own.yaml")]})
    assert "is no preset" in when(service, job["id"], "done", "failed")["problem"]
