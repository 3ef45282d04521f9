import contextlib
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nervelane.service.client import Message
from tests.support.controllers import needed
from tests.support.models import grip
from tests.support.outlet import Amplifier, holding, unique_name
from tests.support.processes import Service

EXAMPLES = Path(__file__).parent.parent.parent / "examples"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("examples")) as service:
        service.upload("grip", grip())
        yield service


@contextlib.contextmanager
def started(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def goes_safe_when_the_service_freezes(service, command, moving, stopped):
    stream = unique_name()
    service.call("PUT", "/v1/pipelines/hand", json=holding(stream))
    with Amplifier(stream), started(*command) as controller:
        assert any(re.match(moving, line) for line in controller.stdout)
        service.process.send_signal(signal.SIGSTOP)
        try:
            assert any(re.match(stopped, line) for line in controller.stdout)
        finally:
            service.process.send_signal(signal.SIGCONT)
        assert any(re.match(moving, line) for line in controller.stdout)


def test_the_python_controller(service):
    command = [sys.executable, EXAMPLES / "hand_controller.py", "hand", "--url", service.url]
    goes_safe_when_the_service_freezes(
        service,
        command,
        r"grip \+(?!0\.00)\S+ wrist \+0\.00 \(active\)",
        r"grip \+0\.00 wrist \+0\.00 \(no_link\)",
    )


def test_the_javascript_client(service):
    script = f"""
        import {{ follow }} from "{(EXAMPLES.parent / "clients/javascript/index.js").as_uri()}";
        const onCommand = (command) => console.log(`${{command.state}} ${{command.label}}`);
        follow({{ url: "{service.url}", pipeline: "hand", onCommand }});
    """
    node = [needed("node"), "--experimental-websocket", "--input-type=module", "--eval"]
    goes_safe_when_the_service_freezes(service, [*node, script], "active fist", "no_link null")


def test_the_python_controller_follows_the_speed_and_a_regressions_controls():
    velocities = runpy.run_path(str(EXAMPLES / "hand_controller.py"))["velocities"]
    assert velocities(Message(state="active", label="extension", controls={"speed": 0.25})) == (0, -0.25)
    assert velocities(Message(state="active", label="rest", controls={"grip": 0.5, "wrist": None})) == (
        0.5,
        0,
    )
    assert velocities(Message(state="late", label="fist", controls={"speed": 1})) == (0, 0)
