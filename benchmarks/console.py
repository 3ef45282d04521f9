"""What an open console costs a subscriber, and how fluid it stays, with the reference hop's 256 channels.

Chromium runs on the same machine, and draws without a GPU. Rounds with the Check view and with an empty page
alternate. Run it with `python -m benchmarks.console`.
"""

import contextlib
import itertools
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
from websockets.sync.client import connect

from benchmarks import reference, timing
from nervelane.service.cli.bench.rig import decoding, measured, rig
from nervelane.service.cli.bench.traffic import Delivery
from tests.support.browser import FLAGS, find_chromium
from tests.support.processes import wait_for

ROUNDS = 4
_SETTLE_S = 2.0
_TILES = "document.querySelectorAll('.tile').length"
_FRAMES = """new Promise((resolve) => {
    const times = [], canvas = CanvasRenderingContext2D.prototype, put = canvas.putImageData;
    let drawn = 0;
    canvas.putImageData = function (...given) { drawn++; put.apply(this, given); };
    const step = (time) => times.push(time) && time - times[0] < 5000
        ? requestAnimationFrame(step) : resolve({ times, drawn });
    requestAnimationFrame(step);
})"""


@contextlib.contextmanager
def tab(niceness):
    """Sends DevTools commands. A test driver would also have every websocket frame copied to it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = ["--headless", "--window-size=1600,1000", "--remote-debugging-port=0", "--no-first-run"]
        flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        flags += [f"--user-data-dir={profile}", *FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)]
        command = ["nice", "-n", str(niceness), find_chromium(), *flags, "about:blank"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as browser:
            try:
                file = Path(profile) / "DevToolsActivePort"
                port = wait_for(lambda: file.exists() and file.read_text()).split()[0]
                page = httpx.put(f"http://127.0.0.1:{port}/json/new", trust_env=False, timeout=60).json()
                with connect(page["webSocketDebuggerUrl"], proxy=None) as socket:
                    numbers = itertools.count()

                    def send(method, **params):
                        socket.send(json.dumps({"id": next(numbers), "method": method, "params": params}))
                        return json.loads(socket.recv())["result"]

                    yield send
            finally:
                browser.terminate()


def value_of(send, script):
    return send("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)["result"][
        "value"
    ]


def main():
    parser = timing.options(__doc__, 40)
    parser.add_argument("--channels", type=int, default=256)
    parser.add_argument("--nice", type=int, default=0, help="the browser's; 19 is most like another machine")
    arguments = parser.parse_args()
    (backend,), case = timing.backends_of(arguments), reference.build(arguments.channels)
    with rig(case.model, case.chunks, backend, streams=1) as service, tab(arguments.nice) as send:
        service.resize(1)
        assert decoding(service.listeners, timing.PATIENCE_S), service.problem()
        pages = {"Closed": "about:blank", "Open": f"{service.service.http.base_url}/#check/bench0"}
        tallies = {name: [] for name in pages}
        for _, (name, address) in itertools.product(range(ROUNDS), pages.items()):
            send("Page.navigate", url=address)
            tiles = arguments.channels * (name == "Open")
            wait_for(lambda tiles=tiles: value_of(send, _TILES) == tiles, "the page")
            time.sleep(_SETTLE_S)
            tallies[name].append(
                measured(service.listeners, lambda: time.sleep(arguments.seconds / ROUNDS / 2))
            )
        frames = value_of(send, _FRAMES)
    print(f"{case}\n{timing.LATENCY_HEADINGS}")
    closed, opened = (Delivery.joined(tallies[name]) for name in pages)
    timing.print_latency("Closed", closed.describe())
    timing.print_latency("Open", opened.describe())
    rise, steps = (
        np.median(opened.latencies_ms) / np.median(closed.latencies_ms) - 1,
        np.diff(frames["times"]),
    )
    print(f"The median rises by {rise:.1%}.")
    print(
        f"The page has {1000 / steps.mean():.0f} frames a second, at most {steps.max():.0f} ms apart, "
        f"and draws the traces {1000 * frames['drawn'] / steps.sum():.0f} times a second."
    )


if __name__ == "__main__":
    main()
