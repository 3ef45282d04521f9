"""From the start of `nervelane serve` to a client's first decision, and the memory that it then holds.

The pipeline is stored, with the `emg` preset, and its simulated stream is running. A first start, which isn't
counted, fills the caches. Run it with `python -m benchmarks.start`.
"""

import argparse
import contextlib
import json
import subprocess
import time

import numpy as np
import psutil
from websockets.sync.client import connect

from benchmarks.serving import serving
from nervelane.pipelines import train
from tests.support.models import emg
from tests.support.outlet import Amplifier
from tests.support.processes import COMMAND, PATIENCE_S, wait_for

MESSAGES = {"message": {}, "decision": {"fresh": True}, "command": {"state": "active"}}


def connected(url):
    with contextlib.suppress(ConnectionRefusedError):
        return connect(url, proxy=None, open_timeout=PATIENCE_S)


def one_start(service, backend):
    """The seconds to the first of each of `MESSAGES`, and the resident MB of service and engine."""
    flags = ["--backend", backend, "--port", str(service.port), "--data-dir", service.data_dir]
    began, times = time.perf_counter(), []
    process = psutil.Popen([*COMMAND, "serve", *flags], stderr=subprocess.DEVNULL)
    try:
        with wait_for(lambda: connected(service.socket_url("hand"))) as socket:
            for wanted in MESSAGES.values():
                while not wanted.items() <= json.loads(socket.recv(PATIENCE_S)).items():
                    assert time.perf_counter() < began + PATIENCE_S, f"no message had {wanted}"
                times.append(time.perf_counter() - began)
        (engine,) = process.children(recursive=True)
        return *times, process.memory_info().rss / 1e6, engine.memory_info().rss / 1e6
    finally:
        process.terminate()
        process.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cpu")
    parser.add_argument("--starts", type=int, default=5)
    arguments = parser.parse_args()
    model = train("emg", [emg()], backend=arguments.backend)
    with serving(model, arguments.backend) as (service, stream), Amplifier(stream):
        service.wait_for_status("hand", "active", "state")
        service.stop()
        found = np.array([one_start(service, arguments.backend) for _ in range(arguments.starts)])
    print(f"{'':28}  median    best   worst")
    titles = [*(f"To the first {name}, s" for name in MESSAGES), "Service, MB", "Engine, MB"]
    for title, values in zip(titles, found.T, strict=True):
        print(f"{title:28}" + "".join(f"{value:8.2f}" for value in np.percentile(values, (50, 0, 100))))


if __name__ == "__main__":
    main()
