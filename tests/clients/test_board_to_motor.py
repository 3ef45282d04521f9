"""From a board to a motor, over pseudo-terminals and real LSL."""

import time

import psutil

from tests.support.arduino import printing
from tests.support.controllers import Printer, build, terminal
from tests.support.models import CHANNELS, grip, held
from tests.support.outlet import holding, unique_name
from tests.support.processes import Service, is_gone, wait_for

GRIP_SPEED_PIN = 5


def bridge_once(service, name, condition):
    return wait_for(lambda: condition(found := service.call("GET", f"/v1/bridges/{name}")) and found, name)


def fist(numbers):
    """With a counter, and one line lost in each 500."""
    rows = zip(numbers, held("fist").take(numbers, axis=0, mode="wrap"), strict=True)
    return "".join(f"{n % 256},{','.join(f'{v:.1f}' for v in row)}\r\n" for n, row in rows if n % 500 != 499)


def test_an_arduino_drives_a_sketch_which_stops_when_the_service_is_killed(tmp_path):
    stream = unique_name()
    sensor, motor, sketch = tmp_path / "sensor", tmp_path / "motor", build(tmp_path, sketch=True)
    settings = {
        "kind": "serial",
        "port": str(sensor),
        "rate_hz": 1000,
        "unit": "uV",
        "labels": ["counter", *CHANNELS],
    }
    pipeline = holding(stream, deadline_ms=1000, outputs=[{"kind": "serial", "port": str(motor)}])
    with Service(tmp_path, "--allow-port", sensor, "--allow-port", motor) as service:
        service.upload("grip", grip())
        service.call("PUT", "/v1/pipelines/hand", json=pipeline)
        assert '"hand" sends to' in service.refused(409, "PUT", "/v1/pipelines/other", json=pipeline)
        service.wait_for_status("hand", "Plug the board in", "warnings")
        service.call("PUT", f"/v1/bridges/{stream}", json=settings)
        assert "already" in service.refused(409, "PUT", "/v1/bridges/other", json=settings)
        bridge_once(service, stream, lambda bridge: "Plug the board in" in str(bridge["problem"]))

        with terminal(motor) as board, Printer(sketch, stdin=board) as pins:
            with printing(sensor, fist, 1000):
                pins.wait(lambda line: line["level"] > 0, pin=GRIP_SPEED_PIN, since=0)
                assert bridge_once(service, stream, lambda bridge: bridge["lost_samples"])[
                    "channels"
                ] == list(CHANNELS)
            bridge_once(service, stream, lambda bridge: bridge["reconnects"] == 1)

            def speed():
                return [line for line in pins.lines if line["pin"] == GRIP_SPEED_PIN][-1]

            wait_for(lambda: speed()["level"] == 0)
            with printing(sensor, fist, 1000):
                wait_for(lambda: speed()["level"] > 0)
                children = psutil.Process(service.process.pid).children()
                service.process.kill()
                service.process.wait()
                killed_at = time.monotonic()
                # The receiver's own tests have the millisecond. This allows for a busy machine.
                assert wait_for(lambda: speed()["level"] == 0 and speed())["at"] - killed_at < 1
                wait_for(lambda: all(map(is_gone, children)))

                service.start()
                wait_for(lambda: speed()["level"] > 0)
                service.call("DELETE", f"/v1/bridges/{stream}")
                wait_for(lambda: speed()["level"] == 0)
                assert service.call("GET", "/v1/bridges") == []
