import contextlib
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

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
        assert moving in controller.stdout
        service.process.send_signal(signal.SIGSTOP)
        try:
            assert stopped in controller.stdout
        finally:
            service.process.send_signal(signal.SIGCONT)
        assert moving in controller.stdout


def test_the_python_controller(service):
    command = [sys.executable, EXAMPLES / "hand_controller.py", "hand", "--url", service.url]
    goes_safe_when_the_service_freezes(
        service, command, "grip +1 wrist +0 (active)\n", "grip +0 wrist +0 (no_link)\n"
    )


def test_the_javascript_controller(service):
    node = [shutil.which("node") or "node", "--experimental-websocket", "--input-type=module", "--eval"]
    if not shutil.which("node") or subprocess.run([*node, "WebSocket"], capture_output=True).returncode:
        pytest.skip("needs Node.js 20.10 or later")
    script = f"""
        import {{ follow }} from "{(EXAMPLES / "browser/follow.mjs").as_uri()}";
        const onCommand = (command) => console.log(`${{command.state}} ${{command.label}}`);
        follow({{ url: "{service.url}", pipeline: "hand", onCommand }});
    """
    goes_safe_when_the_service_freezes(service, [*node, script], "active fist\n", "no_link null\n")


def test_the_brainflow_bridge_with_the_synthetic_board(service):
    stream = unique_name()
    service.call("PUT", "/v1/pipelines/watch", json={"source": {"name": stream}})
    with (
        started(sys.executable, EXAMPLES / "brainflow_bridge.py", "--name", stream),
        service.subscribe("watch", "signal") as viewer,
    ):
        frame = viewer.messages[viewer.wait(lambda frame: frame["sample"] > 100)]
        status = service.wait_for_status("watch", "idle", "state")
    assert (len(frame["channels"]), frame["channels"][:2], frame["rate"], frame["unit"]) == (
        16,
        ["Fz", "C3"],
        250,
        "uV",
    )
    assert max(frame["high"][0]) > min(frame["low"][0])
    assert not any("clock" in warning for warning in status["warnings"])
