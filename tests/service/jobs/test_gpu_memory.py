"""It fills the GPU, so nothing else may need that meanwhile."""

import contextlib

import pytest

from tests.support.models import emg, recipe, save_npz
from tests.support.outlet import Amplifier
from tests.support.processes import wait_for


@contextlib.contextmanager
def full_gpu():
    import cupy

    held = []
    for size in (1 << 30, 1 << 25):
        with contextlib.suppress(cupy.cuda.runtime.CUDARuntimeError):
            while True:
                held.append(cupy.cuda.memory.Memory(size))
    try:
        yield
    finally:
        held.clear()


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
def test_training_on_a_full_gpu_fails_clearly_and_pipelines_go_on(service, follow, stream, tmp_path):
    service.call("PUT", "/v1/recordings/arm.npz", content=save_npz(tmp_path / "arm.npz", emg()).read_bytes())
    forest = recipe(hop_ms=5, classifiers=[{"stage": "extra_trees", "trees": 3000}]).model_dump(mode="json")

    def problem_of_training():
        body = {"kind": "train", "recipe": forest, "recordings": ["arm.npz"], "model": "large"}
        path = f"/v1/jobs/{service.call('POST', '/v1/jobs', json=body)['id']}"
        wait_for(lambda: service.call("GET", path)["state"] in ("done", "failed"))
        return service.call("GET", path)["problem"]

    assert problem_of_training() is None
    with Amplifier(stream):
        subscriber = follow()
        run = subscriber.messages[subscriber.wait(label="fist")]["run"]
        with full_gpu():
            assert "too little free memory" in problem_of_training()
            subscriber.wait(label="fist", run=run)
        assert problem_of_training() is None
        subscriber.wait(label="fist", run=run)
