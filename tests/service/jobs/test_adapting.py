import contextlib
import json

import numpy as np
import pytest

from nervelane.pipelines import load_model, save_model
from tests.support.jobs import when, workers
from tests.support.models import altered, emg, grip, save_npz, signal_of
from tests.support.outlet import Amplifier
from tests.support.processes import run


@pytest.fixture
def turned(tmp_path):
    day = emg(1, 1)
    return save_npz(tmp_path / "turned.npz", altered(day, np.roll(signal_of(day), 3, axis=1)))


@pytest.fixture
def submit(service, turned, tmp_path):
    for path in (turned, save_npz(tmp_path / "same.npz", emg(1, 1))):
        service.call("PUT", f"/v1/recordings/{path.name}", content=path.read_bytes())

    def post(expect=202, **changes):
        body = {"kind": "adapt", "pipeline": "hand", "recordings": ["turned.npz"], "model": "adapted"}
        return service.call("POST", "/v1/jobs", json=body | {"settle_s": 0.2} | changes, expect=[expect])

    return post


def test_a_better_model_is_swapped_in_and_can_be_rolled_back(service, submit, follow, stream):
    submit(expect=422)
    with Amplifier(stream):
        subscriber = follow()
        subscriber.wait(state="active")
        assert set(service.call("GET", "/v1/pipelines/hand")["drift"]) == {"score", "due"}
        same = when(service, submit(recordings=["same.npz"])["id"], "done", "failed")["result"]
        assert (same["swapped"], service.call("GET", "/v1/pipelines/hand")["model"]) == (False, "grip")

        result = when(service, submit(labels=False)["id"], "done", "failed")["result"]
        assert (result["swapped"], result["rotation"], result["old_model_id"]) == (True, 3, grip().id)
        subscriber.wait(model="adapted", model_id=result["model_id"])
        assert "rollback" in submit(model="grip", expect=409)["detail"]
        assert service.call("POST", "/v1/pipelines/hand/rollback")["model_id"] == grip().id

    # With the workers held, the pipeline's model changes while the job is under way.
    with contextlib.ExitStack() as held:
        for worker in workers(service):
            worker.suspend()
            held.callback(worker.resume)
        job = submit(model="late")["id"]
        service.call("PATCH", "/v1/pipelines/hand", json={"model": "grip2"})
    result = when(service, job, "done", "failed")["result"]
    assert result["is_better"] and "no longer runs" in result["not_swapped_because"]
    assert service.call("GET", "/v1/pipelines/hand")["model"] == "grip2"


def test_the_command(turned, tmp_path):
    old, new = tmp_path / "old.safetensors", tmp_path / "new.safetensors"
    save_model(grip(), old)
    result = json.loads(run("adapt", old, turned, "-o", new, "--no-labels", "--json").stdout)
    assert (result["rotation"], result["labels"], result["model_id"]) == (3, False, load_model(new).id)
