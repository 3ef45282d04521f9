import json
import math
import socket
import struct

import pylsl
import pytest
from pythonosc.osc_message import OscMessage

from nervelane.service.outputs.datagram import OscSettings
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


def test_an_osc_stop_has_the_types_of_a_command_and_only_those_of_osc_1_0(receiver):
    output = OscSettings(kind="osc", port=receiver.getsockname()[1], address="/a").open("hand")
    fields = {"label": "rest", "seq": 1, "valid_for_ms": 250}
    output.send(fields | {"state": "active", "confidence": 1, "controls": {"v": 0.5, "angle": 9.0}}, b"")
    output.send(fields | {"state": "idle", "confidence": None, "controls": {"v": 0.0, "angle": None}}, b"")
    output.close()
    command, stop = receiver.recv(999), receiver.recv(999)
    assert command[:16] == stop[:16] == b"/a\0\0,ssfiiff\0\0\0\0"
    velocity, position = struct.unpack(">ff", stop[-8:])
    assert velocity == 0 and math.isnan(position)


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
