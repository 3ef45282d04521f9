import os

import yaml

from tests.support.models import emg, save_npz
from tests.support.outlet import Amplifier, holding
from tests.support.plugins import EXAMPLE, lay_out_example
from tests.support.processes import Service, wait_for


def test_a_plug_in_is_refused_until_installed_then_trains_in_a_job_and_runs_live(backend, tmp_path, stream):
    site, recipe = tmp_path / "site", yaml.safe_load((EXAMPLE / "recipe.yaml").read_text())
    site.mkdir()
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(site)]))
    body = {"kind": "train", "recipe": recipe, "recordings": ["arm.npz"], "model": "own"}
    with Service(tmp_path, backend=backend.name, env={"PYTHONPATH": path}) as service:
        service.call(
            "PUT", "/v1/recordings/arm.npz", content=save_npz(tmp_path / "arm.npz", emg()).read_bytes()
        )
        assert 'no stage "mylab.teager"' in service.refused(422, "POST", "/v1/jobs", json=body)

        lay_out_example(site)
        route = f"/v1/jobs/{service.call('POST', '/v1/jobs', json=body)['id']}"
        wait_for(lambda: service.call("GET", route)["state"] in ("done", "failed"))
        assert service.call("GET", route)["problem"] is None
        assert service.call("GET", "/v1/models/own")["recipe"]["features"] == recipe["features"]

        service.call("PUT", "/v1/pipelines/hand", json=holding(stream, model="own"))
        with Amplifier(stream), service.subscribe("hand") as subscriber:
            subscriber.wait(label="fist")
