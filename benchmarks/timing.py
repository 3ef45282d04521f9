"""Timing, and the options and tables that the benchmarks of speed share."""

import argparse
import statistics
import time

from nervelane.kernels.backends import get_backend
from nervelane.service.cli.bench.hops import POINTS

PATIENCE_S = 60.0
"""For a new pipeline's first decision."""


def seconds(call, repeats, warm=True):
    """The median time. With `warm`, one call comes first, so that compiling stays out of it."""
    times = []
    for _ in range(warm + repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm:])


def options(description, seconds, *, several=False):
    """A parser with --seconds, and with --backend for one back end or for `several`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seconds", type=float, default=seconds, help="of each measurement")
    default = ["auto", "cpu"] if several else ["auto"]
    parser.add_argument(
        "--backend", nargs="+" if several else 1, choices=["auto", "cuda", "cpu"], default=default
    )
    return parser


def backends_of(arguments):
    """The names of the chosen back ends, each once. It prints their hardware."""
    found = {backend.name: backend for backend in map(get_backend, arguments.backend)}
    print("; ".join(f"{name}: {backend.hardware()}" for name, backend in found.items()), flush=True)
    return list(found)


def print_hops(found):
    """A table of what `hop_times_us` gives."""
    print(f"{'µs for a hop':38}{'back to back: p50':>18}     p99     max    paced: p50     p99     max  hops")
    for name, paced in found.items():
        (a, b, c), (d, e, f) = (
            [times[point] for point in POINTS] for times in (paced["back_to_back"], paced)
        )
        print(f"{name:38}{a:18.0f}{b:8.0f}{c:8.0f}{d:14.0f}{e:8.0f}{f:8.0f}{paced['hops']:6}", flush=True)


PATIENCE_S = 60.0
LATENCY_HEADINGS = f"{'ms from push to client':38}     p50     p99     max    hops  missed  states"


def print_latency(name, found):
    """A row under `LATENCY_HEADINGS`, of what `Delivery.describe` gives."""
    times = "".join(f"{found[point] or float('nan'):8.2f}" for point in POINTS)
    states = ", ".join(f"{count} {state}" for state, count in found["states"].items())
    print(f"{name:38}{times}{found['hops']:8}{found['missed']:8}  {states}", flush=True)
