"""From an LSL push to a websocket client with the reference hop, while the service does all else that it can.

It trains the `emg-hd` preset and refits the pipeline's ICA, again and again, records the stream, and sends
the signal to a console. The time under load lasts until a training and a refit have each ended, and includes
the start of their workers. Run it with `python -m benchmarks.load`.
"""

import contextlib
import multiprocessing
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import httpx
from websockets.sync.client import connect

from benchmarks import reference, timing
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.emg import SimulatedEmg
from nervelane.service.cli.bench.rig import decoding, measured, rig
from nervelane.service.cli.remote import Remote

_REFIT = {"every_s": None, "window_s": 5}
_HISTORY_S = 3.0
"""A refit needs half of its window."""


def training(service):
    job = {"kind": "train", "recipe": "emg-hd", "recordings": ["training.npz"], "model": "trained"}
    service.result(service.call("POST", "/jobs", json=job), lambda *_: None)
    return "trainings"


def refitting(service):
    ending = service.call("POST", "/pipelines/bench0/components/refit")["refit"]
    return f"refits ({ending['problem'] or ending['outcome']})"


def burden(url, signal_url, seconds):
    """Counts what got done. It has a process of its own, so that the timed client does nothing else."""
    done, end, over = Counter(), time.monotonic() + seconds, threading.Event()

    def repeat(work):
        while True:
            done[work(service)] += 1
            if time.monotonic() > end:
                return

    def watch():
        with connect(signal_url, proxy=None, max_size=None) as console:
            while not over.is_set():
                with contextlib.suppress(TimeoutError):
                    done["frames for the console"] += bool(console.recv(0.5))

    with httpx.Client(base_url=url, timeout=None, trust_env=False) as http, ThreadPoolExecutor(3) as threads:
        service = Remote(http)
        take = service.call("POST", "/recordings", json={"pipeline": "bench0"})
        watching = threads.submit(watch)
        try:
            list(threads.map(repeat, (training, refitting)))
        finally:
            over.set()
        watching.result()
        done["MB recorded"] = round(service.call("POST", f"/recordings/{take['name']}/stop")["bytes"] / 1e6)
    return done


def upload_training(service):
    from tests.support.models import save_npz

    with tempfile.TemporaryDirectory() as folder:
        file = save_npz(Path(folder) / "training.npz", record(SimulatedEmg(0, channels=64), 4))
        service.call("PUT", "/recordings/training.npz", content=file.read_bytes())


def main():
    parser = timing.options(__doc__, 20)
    parser.add_argument("--channels", type=int, default=256)
    arguments = parser.parse_args()
    (backend,), case = timing.backends_of(arguments), reference.build(arguments.channels, ica=True)
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other,
        rig(case.model, case.chunks, backend, streams=1) as service,
    ):
        started = other.submit(time.sleep, 0)
        upload_training(service.service)
        service.resize(1, refit=_REFIT)
        started.result()
        assert decoding(service.listeners, timing.PATIENCE_S), service.problem()
        print(f"{case}\n{timing.LATENCY_HEADINGS}")
        timing.print_latency("Alone", measured(service.listeners, lambda: time.sleep(_HISTORY_S)).describe())
        work = other.submit(
            burden, str(service.service.http.base_url), service.socket_url(0, "signal"), arguments.seconds
        )
        timing.print_latency("Under load", measured(service.listeners, work.result).describe())
    print("Meanwhile: " + ", ".join(f"{count} {what}" for what, count in work.result().items()))


if __name__ == "__main__":
    main()
