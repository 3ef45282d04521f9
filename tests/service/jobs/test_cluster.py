"""Studies and jobs on a real Dask cluster."""

import json
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from distributed import Client

from nervelane.pipelines import NervelaneError, run_study
from nervelane.pipelines.workers import cluster
from tests.service.cli.test_analysis import command
from tests.service.jobs.test_jobs import when
from tests.support.cluster import Dask
from tests.support.models import save_npz
from tests.support.planted import planted
from tests.support.processes import Service, wait_for


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as dask:
        dask.add_worker()
        dask.add_worker()
        with Client(dask.address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            dask.client = client
            yield dask
        assert dask.addresses() == {"127.0.0.1"}


@pytest.mark.slow
def test_a_study_that_loses_a_worker_halfway_gives_the_local_table(dask, tmp_path):
    for seed in range(4):
        save_npz(tmp_path / f"p{seed}.npz", planted(3, seed, gain=1.15))
    grid = {"window_ms": [150, 250], "classifiers.0.shrinkage": [0.1, 0.9]}
    file = tmp_path / "study.yaml"
    file.write_text(
        yaml.safe_dump({"people": "{person}.npz", "recipes": ["emg-classic"], "settings": grid, "folds": 3})
    )
    pids, killed = dask.client.run(os.getpid), []
    victim = min(pids)

    def kill_halfway(share, step):
        # The worker is frozen first, so that it is sure to hold a task when it dies.
        if share >= 0.4 and not killed:
            os.kill(pids[victim], signal.SIGSTOP)
            killed.append(pool.submit(kill_once_busy))

    def kill_once_busy():
        try:
            return wait_for(lambda: dask.client.processing()[victim])
        finally:
            os.kill(pids[victim], signal.SIGKILL)

    with ThreadPoolExecutor(1) as pool:
        remote = run_study(
            file, tmp_path / "remote", scheduler=dask.address, backend="cpu", progress=kill_halfway
        )
    assert killed[0].result() and len(dask.client.nthreads()) == 1

    local = json.loads(command("study", file, "--workers", "1", "--json"))
    assert local == remote.describe()
    assert len({row["balanced_accuracy"] for row in local["table"]}) == 4
    for name in ("table.csv", "people.csv", "folds.csv"):
        assert (tmp_path / "remote" / name).read_bytes() == (tmp_path / "study-results" / name).read_bytes()


def test_jobs_run_on_the_cluster_with_their_files(dask, tmp_path):
    content = save_npz(tmp_path / "arm.npz", planted()).read_bytes()
    with Service(tmp_path, "--scheduler", dask.address) as service:
        service.call("PUT", "/v1/recordings/arm.npz", content=content)
        job = service.call("POST", "/v1/jobs", json={"kind": "analyze_rules", "recordings": ["arm.npz"]})
        job = when(service, job["id"], "done", "failed")
        assert any(event["step"] == "pinch" for _, event in dask.client.get_events("nervelane-progress"))
        assert (job["problem"], len(job["result"]["rules"])) == (None, 5)
        assert "<svg" in service.http.get(f"/v1/jobs/{job['id']}/files/report.html").text


@pytest.mark.slow
def test_a_study_job_spreads_its_tasks_over_the_cluster(dask, tmp_path):
    with Service(tmp_path, "--scheduler", dask.address) as service:
        content = save_npz(tmp_path / "arm.npz", planted()).read_bytes()
        service.call("PUT", "/v1/recordings/arm.npz", content=content)
        other = save_npz(tmp_path / "other.npz", planted(seed=1)).read_bytes()
        service.call("PUT", "/v1/recordings/other.npz", content=other)
        people = {"a": ["arm.npz"], "b": ["other.npz"]}
        body = {"kind": "study", "people": people, "recipes": ["emg-classic"], "by": "person"}
        job = when(service, service.call("POST", "/v1/jobs", json=body)["id"], "done", "failed")
        assert (job["problem"], len(job["result"]["people"])) == (None, 2)
        log = dask.client.run_on_scheduler(
            lambda dask_scheduler: dask_scheduler.task_prefixes.keys() & {"leave_out"}
        )
        assert log == {"leave_out"}


def test_a_task_tells_its_progress_and_stops_when_nobody_wants_it(dask):
    def endless(listener):
        while True:
            cluster.tell(listener, 0.5, "working")
            time.sleep(0.01)

    def busy():
        return any(dask.client.run(lambda dask_worker: dask_worker.state.executing_count).values())

    heard, own = [], cluster.Cluster(dask.address)
    own.submit(endless, own.listen(lambda *progress: heard.append(progress)))
    assert wait_for(lambda: heard)[0] == (0.5, "working") and busy()
    own.close()
    wait_for(lambda: not busy())


def test_an_absent_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_S", 0.1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(NervelaneError, match="No Dask scheduler answers"):
            cluster.Cluster(f"tcp://127.0.0.1:{unused.getsockname()[1]}")
