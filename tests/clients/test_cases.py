"""Every client, as a program of its own, against the same scripted cases."""

import contextlib
import os
import shutil
import subprocess
import sys
import time

import pytest
import yaml

from tests.clients.scripted import SerialScript, SocketScript
from tests.support.controllers import PROGRAMS, ROOT, Printer, build, needed, terminal

CASES = yaml.safe_load((ROOT / "clients/cases.yaml").read_text())
INSTALLED = ROOT / "build/clients"
ROS_ON_LOOPBACK = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "ROS_DOMAIN_ID": str(1 + os.getpid() % 100),
}


def start_python(script, folder, stack):
    return Printer(needed(INSTALLED / "python/bin/python"), PROGRAMS / "follower.py", script.url)


def start_asyncio(script, folder, stack):
    return Printer(sys.executable, PROGRAMS / "follower.py", script.url, "async")


def start_javascript(script, folder, stack):
    shutil.copytree(ROOT / "clients/javascript", folder / "node_modules/nervelane-client")
    program = shutil.copy(PROGRAMS / "follower.mjs", folder)
    return Printer(needed("node"), "--experimental-websocket", program, script.url)


def start_csharp(script, folder, stack):
    compiler, sources = needed("mcs"), [*(ROOT / "clients/csharp").glob("*.cs"), PROGRAMS / "Follower.cs"]
    libraries = ["-r:System.Net.Http", "-r:/usr/lib/cli/Newtonsoft.Json-5.0/Newtonsoft.Json.dll"]
    subprocess.run(
        [compiler, "-warnaserror", f"-out:{folder}/follower.exe", *libraries, *sources], check=True
    )
    return Printer("mono", folder / "follower.exe", script.url)


def start_ros(script, folder, stack):
    python = needed(INSTALLED / "ros/bin/python")
    env = {**os.environ, **ROS_ON_LOOPBACK, "NERVELANE_TOKEN": "secret", "ROS_HOME": str(folder)}
    settings = ["--ros-args", "--params-file", ROOT / "clients/ros2/hand.yaml", "-p", f"url:={script.url}"]
    listener = Printer(python, PROGRAMS / "listener.py", env=env)
    listener.bridge = stack.enter_context(Printer(python, "-m", "nervelane_ros.bridge", *settings, env=env))
    return listener


CLIENTS = {
    "python": start_python,
    "asyncio": start_asyncio,
    "javascript": start_javascript,
    "csharp": start_csharp,
    "ros": start_ros,
    "c": None,
}


@pytest.fixture(scope="module")
def client(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with contextlib.ExitStack() as stack:
        if request.param == "c":
            board = stack.enter_context(terminal(folder / "port"))
            program = stack.enter_context(Printer(build(folder), stdin=board))
            script = stack.enter_context(contextlib.closing(SerialScript(folder / "port")))
        else:
            script = stack.enter_context(contextlib.closing(SocketScript()))
            program = stack.enter_context(CLIENTS[request.param](script, folder, stack))
        yield script, program


def plain(line):
    """The clients' ways to say stop are made one."""
    found = {
        key: line[key] for key in ("state", "label", "reason", "mode") if line[key] not in (None, "", "rest")
    }
    return found | ({"controls": line["controls"]} if any(line["controls"]) else {})


def restart(script, program, clock_s):
    first = script.restart(clock_s)
    return program.wait(lambda line: "state" in line and plain(line) == first, since=0)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("client", CLIENTS, indirect=True)
def test_case(client, name):
    (script, program), case = client, CASES[name]
    start = at = restart(script, program, 0)
    for step in case["steps"]:
        if "send" in step:
            script.send(step["send"])
        elif "expect" in step:
            since = time.monotonic()
            at = program.wait(
                lambda line, step=step: "state" in line and plain(line) == step["expect"], since=at
            )
            assert time.monotonic() - since < step.get("within_ms", float("inf")) / 1000
        elif step["do"] == "restart":
            at = restart(script, program, step["clock_s"])
        else:
            at = len(program.lines)
            getattr(script, step["do"])()
    # Once the client has given this, it has given all that came before.
    script.send({"state": "idle", "reason": "the end", "events": script.events})
    end = program.wait(reason="the end", since=at)

    lines = [line for line in program.lines[start + 1 : end + 1] if "state" in line]
    commands = list(map(plain, lines))
    assert all(each["state"] == "active" or not {"label", "controls"} & set(each) for each in commands)
    assert case.get("never", "nothing") not in {each.get("label") for each in commands}
    events = [f"{line['state']} {plain(line).get('label', '')}".strip() for line in lines if line["event"]]
    assert (events, sum(line["lost"] for line in lines)) == (case.get("events", []), case.get("lost", 0))


@pytest.mark.parametrize("client", ["ros"], indirect=True)
def test_ros_gets_velocities_and_a_last_stop(client):
    script, listener = client
    restart(script, listener, 0)
    for fields, joints in [
        ({"state": "active", "label": "extension", "controls": {"speed": 0.5}}, [0, -0.75]),
        ({"state": "active", "controls": {"grip": -0.25, "wrist": 1.0, "angle": 90.0}}, [-0.25, 1.5]),
        ({"state": "active", "label": "fist", "age_ms": 5000}, [0, 0]),
        (
            {"state": "active", "label": "open", "event": {"gesture": "open", "sample": 1}, "events": 1},
            [-1, 0],
        ),
    ]:
        since = len(listener.lines)
        script.send(fields)
        listener.wait(joints=joints, since=since)
    listener.wait(command="open", since=since)
    listener.wait(gesture="open", since=since)
    since = listener.wait(joints=[-1, 0])
    listener.bridge.process.terminate()
    assert listener.bridge.process.wait() == 0
    listener.wait(joints=[0, 0], since=since)
