"""Engines and services that die, freeze or fault."""

import contextlib
import itertools
import json
import signal
import socket
import threading

import httpx
import psutil
import pytest

from nervelane.pipelines.engine.rounds import MOST_ALONE
from nervelane.pipelines.models.file import to_bytes
from tests.support.models import grip
from tests.support.outlet import Amplifier, holding, unique_name
from tests.support.processes import Service, is_gone, run, wait_for

HAND = "/v1/pipelines/hand"


def set_up(service, stream, **settings):
    service.upload("grip", grip())
    service.call("PUT", HAND, json=holding(stream, **settings))


def survives(service, subscriber, fault):
    before, engine = subscriber.messages[subscriber.wait(label="fist")], service.engine()
    fault(engine)
    lost = subscriber.wait(state="no_signal", sample=None)
    after = subscriber.wait(lambda message: message["run"] != before["run"], label="fist", since=lost)
    assert is_gone(engine)
    assert after - lost > 3, "heartbeats must go on meanwhile"
    subscriber.check_safety()


def test_a_killed_or_frozen_engine_is_restarted(backend, stream, tmp_path):
    environment = {"NERVELANE_ENGINE_TIMEOUT_S": "3"}
    with (
        Service(tmp_path, "--log-format", "json", backend=backend.name, env=environment) as service,
        Amplifier(stream),
    ):
        set_up(service, stream)
        service.call(
            "PUT", "/v1/pipelines/wary", json={"source": {"name": stream}, "model": "grip", "rearm": "manual"}
        )
        with service.subscribe("hand") as subscriber:
            survives(service, subscriber, psutil.Process.kill)
            survives(service, subscriber, psutil.Process.suspend)
        (engine,) = service.call("GET", "/v1/status")["engines"]
        assert (engine["restarts"], engine["backend"]) == (2, backend.name)
        assert service.status("wary")["state"] == "disarmed"
    errors = [entry for entry in map(json.loads, service.log.splitlines()) if entry["level"] == "error"]
    assert [(entry["device"], entry["message"]) for entry in errors] == [
        (0, "The engine ended with status -9, and is restarting."),
        (0, "The engine stopped answering, and is restarting."),
    ]


def engines_of(service):
    return service.call("GET", "/v1/status")["engines"]


def test_pipelines_are_spread_over_engines_and_lose_only_their_own(backend, stream, tmp_path):
    environment = {"NERVELANE_PIPELINES_PER_ENGINE": "2", "NERVELANE_MAX_ENGINES": "2"}
    with Service(tmp_path, backend=backend.name, env=environment) as service, Amplifier(stream):
        service.upload("grip", grip())
        for name in "abcde":
            service.call(
                "PUT", f"/v1/pipelines/{name}", json=holding(stream, rearm="manual", deadline_ms=3000)
            )
        first, second = engines_of(service)
        assert (first["pipelines"], second["pipelines"]) == (["a", "b", "e"], ["c", "d"])
        with service.subscribe("a") as spared, service.subscribe("c") as hit:
            since = spared.wait(label="fist")
            hit.wait(label="fist")
            psutil.Process(second["pid"]).kill()
            hit.wait(state="disarmed", sample=None)
            hit.wait(state="disarmed", prediction="fist")
            hops = [message for message in spared.messages[since:] if message["fresh"]]
        assert {hop["label"] for hop in hops} == {"fist"}
        assert len({after["sample"] - before["sample"] for before, after in itertools.pairwise(hops)}) == 1
        assert [(each["restarts"], each["pipelines"]) for each in engines_of(service)] == [
            (0, ["a", "b", "e"]),
            (1, ["c", "d"]),
        ]
        assert 'nervelane_engine_restarts_total{device="0"} 1.0' in service.http.get("/metrics").text
        service.call("DELETE", "/v1/pipelines/c")
        service.call("PUT", "/v1/pipelines/f", json=holding(stream))
        assert engines_of(service)[1]["pipelines"] == ["d", "f"]


@pytest.mark.gpu
def test_a_crowded_engine_keeps_every_hop_through_anothers_swap_and_loss(stream, tmp_path):
    with Service(tmp_path, backend="cuda") as service, Amplifier(stream), contextlib.ExitStack() as stack:
        service.upload("grip", grip())
        service.upload("grip2", grip(seed=1))
        for number in range(MOST_ALONE + 2):
            service.call("PUT", f"/v1/pipelines/p{number}", json=holding(stream, deadline_ms=3000))
        others = [stack.enter_context(service.subscribe(f"p{number}")) for number in (0, MOST_ALONE)]
        starts = [each.wait(label="fist") for each in others]
        service.call("PUT", HAND, json=holding(own := unique_name()))
        with service.subscribe("hand") as troubled:
            with Amplifier(own):
                troubled.wait(label="fist")
                service.call("PATCH", HAND, json={"model": "grip2"})
                troubled.wait(label="fist", model="grip2")
            troubled.wait(state="no_signal")
            with Amplifier(own):
                troubled.wait(label="fist")
                service.call("POST", f"{HAND}/disarm")
                troubled.wait(state="disarmed", prediction="fist", fresh=True)
            troubled.check_safety()
        for subscriber, start in zip(others, starts, strict=True):
            hops = [message for message in subscriber.messages[start:] if message["fresh"]]
            assert {hop["label"] for hop in hops} == {"fist"}
            assert (
                len({after["sample"] - before["sample"] for before, after in itertools.pairwise(hops)}) == 1
            )


ILLEGAL_ACCESS = """
import sys, threading, time
from pathlib import Path

def fault_when_asked(request=Path(__file__).with_name("fault-now")):
    while not request.exists():
        time.sleep(0.01)
    request.unlink()
    import cupy
    stray = cupy.RawKernel('extern "C" __global__ void stray(int* p) { p[1LL << 40] = 1; }', "stray")
    stray((1,), (1,), (0,))

if "engine" in sys.orig_argv:
    threading.Thread(target=fault_when_asked, daemon=True).start()
"""


@pytest.mark.gpu
def test_an_illegal_memory_access_is_survived(stream, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(ILLEGAL_ACCESS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with Service(tmp_path, backend="cuda") as service, Amplifier(stream):
        set_up(service, stream)
        with service.subscribe("hand") as subscriber:
            survives(service, subscriber, lambda engine: (tmp_path / "fault-now").touch())
        assert service.status("hand")["backend"] == "cuda"
        service.may_log_tracebacks = True
    assert "illegal memory access" in service.log


def test_sigterm_ends_with_a_safe_message_despite_a_stalled_subscriber(stream, tmp_path):
    with Service(tmp_path) as service, Amplifier(stream), socket.socket() as stalled:
        set_up(service, stream)
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", service.port))
        stalled.sendall(
            b"GET /v1/pipelines/hand/signal HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
            b"Connection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
            b"Sec-WebSocket-Version: 13\r\n\r\n"
        )
        with service.subscribe("hand") as subscriber:
            wait_for(
                lambda: 'dropped_messages_total{pipeline="hand"} 0.0' not in service.http.get("/metrics").text
            )
            subscriber.wait(label="fist")
            engine = service.engine()
            engine.terminate()  # A shell's `kill %1` reaches every process of the group.
            subscriber.wait(label="fist", since=len(subscriber.messages) + 4)
            service.process.terminate()
            assert service.process.wait(15) == 0
            assert "restarting" not in service.log
            wait_for(lambda: not subscriber.is_connected)
        assert subscriber.messages[-1]["state"] == "no_signal"
        assert is_gone(engine)


def test_everything_comes_back_after_kill_9_in_the_middle_of_writes(stream, tmp_path):
    files = [to_bytes(grip(seed)) for seed in (1, 2)]
    written = []

    def write_for_ever():
        try:
            while True:
                service.call("PUT", "/v1/models/busy", content=files[len(written) % 2])
                service.call("PATCH", HAND, json={"policy": {"max_bad_channels": len(written)}})
                written.append(True)
        except httpx.TransportError:
            pass

    def half_an_upload():
        yield b"x" * 100_000
        wait_for(lambda: list(service.data_dir.glob("recordings/.*")) and len(written) > 20)
        service.process.kill()
        service.process.wait()
        yield b"x" * 100_000

    with Service(tmp_path) as service, Amplifier(stream):
        set_up(service, stream)
        for name, settings in {"off": {}, "wary": {"rearm": "manual"}}.items():
            service.call("PUT", f"/v1/pipelines/{name}", json=holding(stream, **settings))
        service.call("POST", "/v1/pipelines/off/disarm")
        service.call("PUT", "/v1/recordings/day.csv", content=b"old")
        engine = service.engine()
        writer = threading.Thread(target=write_for_ever)
        writer.start()
        with pytest.raises(httpx.TransportError):
            service.http.put("/v1/recordings/day.csv", content=half_an_upload())
        writer.join()
        wait_for(lambda: is_gone(engine))

        service.start()
        assert service.call("GET", "/v1/status")["damaged"] == {"models": {}, "pipelines": {}}
        assert service.http.get("/v1/models/busy/file").content in files
        assert service.http.get("/v1/recordings/day.csv/file").content == b"old"
        assert not list(service.data_dir.rglob("*.partial"))
        status = service.wait_for_status("hand", "active", "state")
        assert status["policy"]["max_bad_channels"] in (len(written) - 1, len(written))
        assert service.status("off")["state"] == service.status("wary")["state"] == "disarmed"

        # Even an engine that can't notice anything goes with its service.
        engine = service.engine()
        engine.send_signal(signal.SIGSTOP)
        service.process.kill()
        wait_for(lambda: is_gone(engine))


def test_damaged_files_stop_nothing_else(stream, tmp_path):
    with Service(tmp_path) as service:
        set_up(service, stream)
        service.upload("doomed", grip(seed=1))
        for name, model in (("orphan", "doomed"), ("garbled", "grip")):
            service.call("PUT", f"/v1/pipelines/{name}", json=holding(stream, model=model))
        assert (
            "Another service uses"
            in run("serve", "--port", 0, "--data-dir", service.data_dir, check=False).stderr
        )
    (service.data_dir / "models/doomed.safetensors").write_bytes(to_bytes(grip(seed=1))[:500])
    (service.data_dir / "pipelines/garbled.json").write_bytes(b'{"settings": \xff')

    with service, Amplifier(stream):
        service.wait_for_status("hand", "active", "state")
        damaged = service.call("GET", "/v1/status")["damaged"]
        assert (list(damaged["models"]), list(damaged["pipelines"])) == (["doomed"], ["garbled"])
        assert service.wait_for_status("orphan", "did not load")["state"] == "no_signal"
        assert "did not load" in service.refused(404, "GET", "/v1/pipelines/garbled")
        assert (service.data_dir / "pipelines/garbled.json").exists()
        service.upload("doomed", grip(seed=1))
        service.wait_for_status("orphan", "active", "state")
        service.call("DELETE", "/v1/pipelines/garbled")
        assert service.call("GET", "/v1/status")["damaged"] == {"models": {}, "pipelines": {}}


def test_a_full_disk_refuses_edits_but_neither_decisions_nor_a_disarm(stream, tmp_path):
    with Service(tmp_path) as service, Amplifier(stream):
        set_up(service, stream)
        service.wait_for_status("hand", "active", "state")
        process = psutil.Process(service.process.pid)
        limits = process.rlimit(psutil.RLIMIT_FSIZE)
        service.may_log_tracebacks = True  # The log can't be written either.
        process.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))  # No file can grow.
        assert "Free some space" in service.refused(507, "PUT", "/v1/models/new", content=to_bytes(grip()))
        service.refused(507, "PUT", "/v1/recordings/new.csv", content=b"1,2")
        service.refused(507, "PATCH", HAND, json={"policy": {"vote": 101}})
        assert service.wait_for_status("hand", "active", "state")["policy"]["vote"] == "evidence"
        service.call("POST", f"{HAND}/disarm")
        process.rlimit(psutil.RLIMIT_FSIZE, limits)
        stored = {path.name for path in service.data_dir.rglob("*") if path.is_file()}
    assert stored - {"service.lock"} == {"grip.safetensors", "hand.json"}


HANGING_DISK = """
import os, time
from pathlib import Path

def fsync(descriptor, real=os.fsync, hang=Path(__file__).with_name("hang")):
    if hang.exists():
        hang.write_text("hanging")
        time.sleep(600)
    real(descriptor)

os.fsync = fsync
"""


def test_a_hanging_disk_holds_up_neither_decisions_nor_sigterm(stream, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(HANGING_DISK)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with Service(tmp_path) as service, Amplifier(stream) as amplifier:
        set_up(service, stream)
        with service.subscribe("hand") as subscriber:
            service.call("POST", "/v1/recordings", json={"pipeline": "hand"})
            (tmp_path / "hang").touch()
            with pytest.raises(httpx.ReadTimeout):
                service.http.put("/v1/models/new", content=to_bytes(grip()), timeout=1)
            wait_for((tmp_path / "hang").read_text)
            amplifier.gesture = "open"
            subscriber.wait(label="open")
            service.process.terminate()
            service.process.wait(15)
        assert subscriber.messages[-1]["state"] == "no_signal"
        service.may_log_tracebacks = True  # uvicorn logs the request that it had to cancel.


def test_asking_for_cuda_without_a_gpu_is_an_error(tmp_path):
    flags = ["--backend", "cuda", "--port", 0, "--data-dir", tmp_path]
    assert (
        "Error: CUDA is not available"
        in run("serve", *flags, check=False, env={"CUDA_VISIBLE_DEVICES": ""}).stderr
    )
