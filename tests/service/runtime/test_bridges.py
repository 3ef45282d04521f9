"""What the service may open, and streams that need help."""

import json

import numpy as np
import pytest

from tests.support.outlet import Amplifier
from tests.support.processes import running


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("bridges", {"kind": "serial", "port": "PORT"}),
        ("bridges", {"kind": "brainflow", "board": "cyton", "port": "PORT"}),
        ("bridges", {"kind": "brainflow", "board": "no-such-radio"}),
        ("pipelines", {"source": {"name": "absent"}, "outputs": [{"kind": "serial", "port": "PORT"}]}),
    ],
)
def test_only_what_the_operator_allowed_is_opened(service, tmp_path, path, body):
    body = json.loads(json.dumps(body).replace("PORT", str(tmp_path / "port")))
    assert "--allow-port" in service.refused(422, "PUT", f"/v1/{path}/arm", json=body)
    assert service.call("GET", f"/v1/{path}") == []


def test_the_command_publishes_brainflows_synthetic_board(service, stream):
    service.call("PUT", "/v1/pipelines/watch", json={"source": {"name": stream}})
    with (
        running("bridge", "brainflow", "synthetic", "--name", stream),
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
    assert np.max(frame["high"][0]) > np.min(frame["low"][0])
    assert not any("clock" in warning for warning in status["warnings"])


def test_a_stream_without_a_rate_can_be_given_one(service, follow, stream):
    subscriber = follow()
    with Amplifier(stream, declared_hz=0, sent_hz=1000):
        service.wait_for_status("hand", "source.rate_hz")
        service.call("PATCH", "/v1/pipelines/hand", json={"source": {"rate_hz": 1000}})
        subscriber.wait(state="active", label="fist")
