"""All that `nervelane bench` finds out about one model on this machine."""

import math
from typing import Any

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common.progress import Progress
from nervelane.pipelines.models.model import Model
from nervelane.service.cli.bench import capacity
from nervelane.service.cli.bench.hops import POINTS, hop_times_us, noise_for, warmed
from nervelane.service.cli.bench.rig import rig
from nervelane.service.processes import priority

_STREAMS = 8
"""Each outlet takes one of the few ports that LSL has, and a real amplifier may need one."""
_NICENESS = 10
_LEAST_DECISIONS = 4


def survey(model: Model, backend: str, seconds: float, most: int, progress: Progress) -> dict[str, Any]:
    """What `bench --json` prints. It lowers this process's priority for good."""
    priority.lower(_NICENESS)  # A service that is running goes first.
    backends = {each.name: each for each in (get_backend(backend), get_backend("cpu"))}
    backend, noise = next(iter(backends)), noise_for(model)
    hop_ms, window_s = 1000 * model.layout.hop / model.rate_hz, model.layout.window / model.rate_hz
    progress(0, "hops")
    hop_us = hop_times_us({name: warmed(model, name, noise).push for name in backends}, noise, seconds)

    with rig(model, noise, backend, _STREAMS) as service:
        trial_s = max(seconds, _LEAST_DECISIONS * service.sender(0).step / model.rate_hz)

        def attempt(count: int) -> dict[str, Any]:
            progress(math.log(2 * count) / math.log(4 * most), f"pipelines: {count}")
            return capacity.trial(service, count, trial_s, hop_ms, window_s)

        trials = capacity.climb(attempt, most, hop_ms)
        if trials[0]["hops"] == 0 and (problem := service.problem()):
            raise NervelaneError(
                f"The stream for timing never got through. {problem} Run `nervelane doctor`."
            )
    return {
        "model_id": model.id,
        "channels": len(model.channels),
        "rate": model.rate_hz,
        "hop_ms": hop_ms,
        "hardware": {name: each.hardware() for name, each in backends.items()},
        "hop_us": hop_us,
        "backend": backend,
        "latency_ms": {key: trials[0][key] for key in POINTS},
        "pipelines": max((each["pipelines"] for each in trials if each["fit"]), default=0),
        "trials": trials,
    }
