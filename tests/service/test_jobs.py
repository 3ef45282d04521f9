import os

import pytest

from tests.support.jobs import when, workers
from tests.support.models import emg, recipe, save_npz
from tests.support.outlet import Amplifier
from tests.support.processes import is_gone

ENDLESS = recipe(hop_ms=1, classifiers=[{"stage": "gradient_boosting", "rounds": 10_000}]).model_dump(
    mode="json"
)


@pytest.fixture
def submit(service, tmp_path):
    for name, seed in (("first.npz", 0), ("second.npz", 1)):
        service.call(
            "PUT", f"/v1/recordings/{name}", content=save_npz(tmp_path / name, emg(seed)).read_bytes()
        )

    def post(**changes):
        body = {
            "kind": "train",
            "recipe": "emg-classic",
            "recordings": ["first.npz"],
            "model": "trained",
        } | changes
        return service.call(
            "POST", "/v1/jobs", json={k: v for k, v in body.items() if v is not None}, expect=[202]
        )["id"]

    yield post
    for job in service.call("GET", "/v1/jobs"):
        service.call("DELETE", f"/v1/jobs/{job['id']}")


def test_train_evaluate_and_go_live(service, submit, follow, stream):
    job = when(service, submit(classes=["rest", "fist", "open"], settle_s=0.2), "done", "failed")
    assert (job["problem"], job["progress"], job["result"]["classes"]) == (None, 1, ["rest", "fist", "open"])
    evaluation = submit(kind="evaluate", recipe=None, recordings=["second.npz"], read={"reps": "0"})
    score = when(service, evaluation, "done")["result"]
    assert (score["trials"], score["trial_accuracy"]) == (3, 1)
    with Amplifier(stream):
        follow(model="trained").wait(label="fist", model_id=job["result"]["model_id"])


def test_progress_queueing_and_cancel(service, submit, follow, stream):
    jobs = [submit(recipe=ENDLESS, model="never") for _ in range(3)]
    for job in jobs[:2]:
        assert 0 < when(service, job, "running", step="gradient_boosting")["progress"] < 1
    busy = workers(service)
    assert len(busy) == 2
    levels = {os.getpriority(os.PRIO_PROCESS, thread.id) for worker in busy for thread in worker.threads()}
    assert levels == {min(busy[0].parent().nice() + 15, 19)}
    assert service.call("GET", f"/v1/jobs/{jobs[2]}")["state"] == "queued"
    with Amplifier(stream):
        follow().wait(label="fist")
    assert [service.call("DELETE", f"/v1/jobs/{job}")["state"] for job in reversed(jobs)] == ["cancelled"] * 3
    assert all(map(is_gone, busy))
    service.refused(404, "GET", "/v1/models/never")


def test_failures_say_why(service, submit):
    assert "no label wave" in when(service, submit(classes=["rest", "wave"]), "failed")["problem"]
    job = submit(recipe=ENDLESS)
    when(service, job, "running", step="gradient_boosting")
    for worker in workers(service):
        worker.kill()
    assert "ended with status -9" in when(service, job, "failed")["problem"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"recordings": ["absent.npz"]}, "no recording"),
        ({"recordings": ["../models/grip.safetensors"]}, "recordings.0"),
        ({"recipe": "pyproject.toml"}, "no preset"),
        ({"recipe": {"window_ms": 200}}, "hop_ms"),
        ({"read": {"events": "other.tsv"}}, "no such setting"),
    ],
)
def test_a_bad_job_is_refused_at_once(service, submit, changes, words):
    body = {"kind": "train", "recipe": "emg", "recordings": ["first.npz"], "model": "trained"} | changes
    assert words in service.refused(422, "POST", "/v1/jobs", json=body)
