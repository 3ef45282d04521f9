"""Pipelines of the reference hop on 64 channels at 2048 Hz, each with a stream and a subscriber.

They fit if no hop is missed, and p99 from push to client is at most 10 ms. The streams have random phases,
and come from several processes, which also hold the subscribers. With the most that fit, one pipeline
is then started, swapped, robbed of its stream and deleted, while the others are timed again.
Run it with `python -m benchmarks.many_pipelines`.
"""

import contextlib
import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import httpx
import psutil

from benchmarks import peers, reference, timing
from nervelane.pipelines.models.file import to_bytes
from nervelane.service.cli.bench.hops import hop_times_us
from nervelane.service.cli.bench.rig import MOST_PIPELINES, Rig, Traffic, decoding, measured, rig
from nervelane.service.cli.bench.traffic import Delivery, Sender
from nervelane.service.cli.remote import Remote

_LIMIT_MS = 10
_TROUBLE_S = 6
_own = []
"""In a generator's process, its rig."""


def _begin(url, channels, first):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    case, http = reference.build(channels, 2048), httpx.Client(base_url=url, timeout=None, trust_env=False)
    _own.append(Rig(Traffic(), Remote(http), case.model, case.chunks, MOST_PIPELINES, first))


def _resize(count):
    _own[0].resize(count)
    return os.getpid()


def _is_decoding():
    return decoding(_own[0].listeners, timing.PATIENCE_S / 4)


def _measure(seconds):
    return measured(_own[0].listeners, lambda: time.sleep(seconds))


class Load:
    """The generators of streams and subscribers, and the processor time of all that take part."""

    def __init__(self, stack, service, channels, generators):
        self._service, context = service, multiprocessing.get_context("spawn")
        self._generators = [stack.enter_context(ProcessPoolExecutor(1, context)) for _ in range(generators)]
        url = str(service.http.base_url)
        self._each(_begin, lambda number: (url, channels, number * MOST_PIPELINES))

    def _start(self, task, arguments):
        return [each.submit(task, *arguments(number)) for number, each in enumerate(self._generators)]

    def _each(self, task, arguments=lambda _: ()):
        return [future.result() for future in self._start(task, arguments)]

    def resize(self, count):
        pids = self._each(_resize, lambda number: (len(range(number, count, len(self._generators))),))
        engines = [psutil.Process(each["pid"]) for each in self._service.call("GET", "/status")["engines"]]
        self._processes = {
            "the service": [engines[0].parent()],
            f"{len(engines)} engines": engines,
            f"{len(pids)} generators": list(map(psutil.Process, pids)),
        }

    def trial(self, title, seconds, meanwhile=lambda: None):
        """Prints the latency and the cores in use. Returns what `Delivery.describe` gives, and `fits`."""
        self._each(_is_decoding)  # Counting up the last trial has held up the streams.
        measuring, end = self._start(_measure, lambda _: (seconds,)), time.monotonic() + seconds
        for process in (each for own in self._processes.values() for each in own):
            process.cpu_percent()
        meanwhile()
        time.sleep(max(end - time.monotonic(), 0))
        cores = {name: sum(each.cpu_percent() for each in own) / 100 for name, own in self._processes.items()}
        found = Delivery.joined([each.result() for each in measuring]).describe()
        fits = found["hops"] > 0 and found["missed"] == 0 and found["p99"] <= _LIMIT_MS
        timing.print_latency(title if fits else f"{title}, too many", found)
        print("    Cores in use: " + ", ".join(f"{name} {used:.2f}" for name, used in cores.items()))
        return found | {"fits": fits}


def trouble(service, case):
    """One pipeline's life, with all that can befall it alone."""
    sender = Sender(case.model, case.chunks, 0)
    sending, call = service.traffic.begin(sender.send()), service.service.call
    call("PUT", "/pipelines/troubled", json={**sender.settings, "model": "bench"})
    time.sleep(_TROUBLE_S / 3)
    call("PATCH", "/pipelines/troubled", json={"model": "other"})
    sending.cancel()
    time.sleep(_TROUBLE_S / 6)
    call("DELETE", "/pipelines/troubled")


def main():
    parser = timing.options(__doc__, 10)
    parser.add_argument("--channels", type=int, default=64)
    parser.add_argument("--counts", type=int, nargs="+", default=[1, 8, 32, 64, 128, 160, 192, 256])
    parser.add_argument("--generators", type=int, default=max(os.cpu_count() // 2, 1))
    arguments = parser.parse_args()
    (backend,), case = timing.backends_of(arguments), reference.build(arguments.channels, 2048)
    if backend == "cuda":
        timing.print_hops(hop_times_us({"An empty graph": peers.empty_graph()}, case.chunks, 1))
    with contextlib.ExitStack() as stack:
        generators = stack.enter_context(contextlib.ExitStack())  # The service ends before its streams.
        service = stack.enter_context(rig(case.model, case.chunks, backend, 1))
        service.service.call("PUT", "/models/other", content=to_bytes(case.model))
        load, most = Load(generators, service.service, arguments.channels, arguments.generators), 0
        print(f"{case}\n{timing.LATENCY_HEADINGS}")
        for count in arguments.counts:
            load.resize(count)
            found = load.trial(f"{count} pipelines", arguments.seconds)
            if found["missed"]:
                break
            most = count if found["fits"] else most
        if most:
            load.resize(most - 1)  # So the troubled one shares an engine.
            load.trial(f"{most - 1} beside a troubled one", _TROUBLE_S, lambda: trouble(service, case))


if __name__ == "__main__":
    main()
