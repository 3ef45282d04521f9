"""From a board to a calibrated pipeline and a sketch, by commands alone: `python -m benchmarks.boards`.

The Arduino is simulated, and so is its wearer, who follows the cues. The sketch runs on this machine.
"""

import os
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

from nervelane.pipelines.simulation import wearer as simulation
from nervelane.pipelines.simulation.emg import SimulatedEmg
from tests.support.controllers import Printer, build, terminal
from tests.support.processes import Service, run, running, wait_for

KILLS = 5
SPEED_PIN = 5


class Printing:
    """Takes an outlet's place, and prints a counter and counts."""

    def __init__(self, board):
        self._board, self._count = board, 0
        os.set_blocking(board, False)

    def push_chunk(self, samples, _):
        rows = enumerate((samples + 2048).round().astype(int).tolist(), self._count)
        self._count += len(samples)
        try:
            os.write(
                self._board, "".join(f"{n % 256},{','.join(map(str, row))}\r\n" for n, row in rows).encode()
            )
        except BlockingIOError:
            return


def synthetic(service):
    """Its signal follows no cue, so one repetition is recorded, and the model goes live unchecked."""
    with running("bridge", "brainflow", "synthetic"):
        flags = ["--gestures", "fist", "--repetitions", 1, "--everyday", 0, "--model", "waves"]
        print(run("calibrate", "waves", "--stream", "synthetic", *flags, "--url", service.url).stdout, end="")
        service.call("PATCH", "/v1/pipelines/waves", json={"model": "waves"})
        service.call("POST", "/v1/pipelines/waves/arm")
        with service.subscribe("waves") as subscriber:
            message = subscriber.messages[
                subscriber.wait(lambda message: message["state"] in ("active", "rejected"))
            ]
        print(f"The synthetic board's pipeline decides: {message['state']}, {message['label']}.")
    service.call("DELETE", "/v1/pipelines/waves")


def arduino(service, folder):
    with (
        terminal(folder / "sensor") as sensor,
        terminal(folder / "motor") as motor,
        Printer(build(folder, sketch=True), stdin=motor) as pins,
        running("bridge", "serial", folder / "sensor", "--name", "arm"),
        mock.patch.object(simulation, "open_signal_outlet", lambda *_: Printing(sensor)),
    ):
        wearer = simulation.Wearer(SimulatedEmg(seed=3), "arm")
        threading.Thread(target=wearer.play, daemon=True).start()
        wait_for(lambda: any(each["name"] == "arm" for each in service.call("GET", "/v1/streams")))
        flags = ["--gestures", "fist,open", "--everyday", 0, "--go-live", "--url", service.url]
        done = run("calibrate", "hand", "--stream", "arm", *flags)
        print(
            *(line for line in done.stderr.splitlines() if "held-out" in line), done.stdout, sep="\n", end=""
        )
        service.call(
            "PATCH",
            "/v1/pipelines/hand",
            json={"outputs": [{"kind": "serial", "port": str(folder / "motor")}]},
        )
        for _ in range(KILLS):
            since = pins.wait(lambda line: line["level"] > 100, pin=SPEED_PIN)
            killed_at = time.monotonic()
            service.process.kill()
            stopped_at = pins.lines[pins.wait(pin=SPEED_PIN, level=0, since=since)]["at"]
            print(f"The motor stopped {1000 * (stopped_at - killed_at):.0f} ms after the service was killed.")
            service.process.wait()
            service.start()
        wearer.stop.set()


def main():
    with (
        tempfile.TemporaryDirectory() as name,
        Service(Path(name), "--allow-port", Path(name) / "motor") as service,
    ):
        synthetic(service)
        arduino(service, Path(name))


if __name__ == "__main__":
    main()
