import json
import socket

import pylsl
import pytest
from pythonosc.osc_message import OscMessage

from tests.support.outlet import Amplifier
from tests.support.processes import PATIENCE_S, wait_for


@pytest.fixture
def receiver():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(PATIENCE_S)
        yield receiver


def until(receive, **fields):
    return wait_for(lambda: fields.items() <= (message := receive()).items() and message)


def carries_commands_and_the_safe_state(receive, subscriber, stream):
    with Amplifier(stream):
        command = until(receive, state="active", label="fist")
    until(receive, state="no_signal", label="rest")
    same = subscriber.messages[subscriber.wait(seq=command["seq"], since=0)]
    assert command == {key: same[key] for key in command} | {"confidence": pytest.approx(same["confidence"])}


def test_udp(follow, stream, receiver):
    subscriber = follow(outputs=[{"kind": "udp", "port": receiver.getsockname()[1]}])
    carries_commands_and_the_safe_state(lambda: json.loads(receiver.recv(65536)), subscriber, stream)


@pytest.mark.parametrize("address", [None, "/arm/left"])
def test_osc(follow, stream, receiver, address):
    def receive():
        message = OscMessage(receiver.recv(65536))
        assert message.address == (address or "/nervelane/hand")
        return dict(zip(("state", "label", "confidence", "seq", "valid_for_ms"), message.params, strict=True))

    subscriber = follow(
        outputs=[{"kind": "osc", "host": "localhost", "port": receiver.getsockname()[1], "address": address}]
    )
    carries_commands_and_the_safe_state(receive, subscriber, stream)


def test_lsl(service, follow, stream):
    subscriber = follow(outputs=[{"kind": "lsl", "name": f"{stream}-out"}])
    inlet = pylsl.StreamInlet(
        pylsl.resolve_byprop("name", f"{stream}-out", timeout=PATIENCE_S)[0], recover=False
    )
    inlet.open_stream(PATIENCE_S)
    service.call("PATCH", "/v1/pipelines/hand", json={"policy": {"vote": 1}})  # An edit keeps the outlet.
    carries_commands_and_the_safe_state(
        lambda: json.loads(inlet.pull_sample(PATIENCE_S)[0][0]), subscriber, stream
    )


def test_outputs_are_off_by_default_and_end_with_a_safe_message(service, follow, stream, receiver):
    follow()
    assert service.status("hand")["outputs"] == []
    with Amplifier(stream):
        outputs = [{"kind": "udp", "port": receiver.getsockname()[1]}]
        service.call("PATCH", "/v1/pipelines/hand", json={"outputs": outputs})
        until(lambda: json.loads(receiver.recv(65536)), label="fist")
        service.call("PATCH", "/v1/pipelines/hand", json={"outputs": []})
    receiver.setblocking(False)
    with pytest.raises(BlockingIOError):
        while True:
            last = json.loads(receiver.recv(65536))
    assert (last["state"], last["label"]) == ("no_signal", "rest")
