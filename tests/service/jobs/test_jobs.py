import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.support.jobs import when, workers
from tests.support.models import emg, grip, recipe, save_npz
from tests.support.outlet import Amplifier
from tests.support.processes import Service, is_gone

FIXTURES = Path(__file__).parents[2] / "fixtures"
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


def test_a_job_keeps_its_recordings_and_overwrites_no_model_that_came_meanwhile(service, submit):
    blockers = [submit(recipe=ENDLESS, model="never", recordings=["second.npz"]) for _ in range(2)]
    job = submit(model="contested")
    uploaded = service.upload("contested", grip(seed=1))
    assert job in service.call("GET", "/v1/recordings/first.npz")["needed_by"][0]
    assert "in use" in service.refused(409, "DELETE", "/v1/recordings/first.npz")
    assert "in use" in service.refused(409, "PUT", "/v1/recordings/first.npz", content=b"other")
    for blocker in blockers:
        service.call("DELETE", f"/v1/jobs/{blocker}")
    done = when(service, job, "done")
    assert (done["result"]["name"], "taken meanwhile" in done["warnings"][0]) == ("contested-2", True)
    assert service.call("GET", "/v1/models/contested")["model_id"] == uploaded["model_id"]
    assert service.call("GET", "/v1/models/contested-2")["model_id"] == done["result"]["model_id"]
    assert when(service, submit(model="contested"), "done")["result"]["name"] == "contested"
    service.call("DELETE", "/v1/recordings/first.npz")


def test_a_job_tells_the_readers_warnings_and_names_fields_and_no_paths(service, submit):
    rows = "".join(f"{n % 7},{n % 5},note {n}\n" for n in range(3000))
    name = "Запись (1).CSV"
    service.call("PUT", f"/v1/recordings/{name}", content=f"EMG1,EMG2,remark\n{rows}".encode())
    problem = when(service, submit(recordings=[name]), "failed")["problem"]
    assert "read.rate_hz" in problem and name in problem
    failed = when(service, submit(recordings=[name], read={"rate_hz": 200}), "failed")
    assert "read.label_column" in failed["problem"] and "remark" in failed["warnings"][0]
    assert not {"--", str(service.data_dir)} & {*re.findall("--|/[^ ]*data", problem + str(failed))}
    assert "is empty" in service.refused(422, "PUT", "/v1/recordings/empty.csv", content=b"")


def test_jobs_and_their_reports_outlast_a_restart_and_the_users_files_are_left_alone(tmp_path):
    theirs = [tmp_path / "data/jobs" / name for name in ("notes.txt", "0123456789ab/job.json")]
    theirs.append(tmp_path / "data/models/.mine.partial")
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    shutil.copytree(FIXTURES / "job-v1", tmp_path / "data/jobs/a1b2c3d4e5f6")
    with Service(tmp_path) as service:
        service.call("PUT", "/v1/recordings/a.npz", content=save_npz(tmp_path / "a.npz", emg()).read_bytes())
        body = {"kind": "train", "recipe": "emg-classic", "recordings": ["a.npz"], "model": "trained"}
        done = when(service, service.call("POST", "/v1/jobs", json=body)["id"], "done")
        report = service.http.get(f"/v1/jobs/{done['id']}/files/report.html").text
        assert "a.npz" in report
        service.call("POST", "/v1/jobs", json=body | {"recipe": ENDLESS})
        service.process.kill()
    with service:
        old, again, interrupted = service.call("GET", "/v1/jobs")
        assert old == json.loads((FIXTURES / "job-v1/job.json").read_text())
        assert again == done and service.http.get(f"/v1/jobs/{done['id']}/files/report.html").text == report
        assert (interrupted["state"], "Submit it again" in interrupted["problem"]) == ("failed", True)
        ours = [path for path in service.data_dir.rglob("*") if path.is_file() and path not in theirs]
        assert {path.stat().st_mode & 0o077 for path in ours if path.parent.name != old["id"]} == {0}
        assert {(service.data_dir / name).stat().st_mode & 0o777 for name in ("models", "recordings")} == {
            0o700
        }
        service.call("DELETE", f"/v1/jobs/{done['id']}", params={"forget": True})
    assert not (service.data_dir / "jobs" / done["id"]).exists()
    assert {path.read_text() for path in theirs} == {"mine"}
