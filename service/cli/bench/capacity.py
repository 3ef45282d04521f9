"""How many pipelines of one model the machine runs in real time."""

import math
import time
from collections.abc import Callable
from typing import Any

from nervelane.service.cli.bench.rig import Rig, decoding, measured

_TRIES = 2
_OPENING_S = 8.0
"""To find a stream, and for the filters to settle."""


def trial(rig: Rig, count: int, seconds: float, limit_ms: float, window_s: float) -> dict[str, Any]:
    """The latency with so many pipelines. They `fit` if no hop is missed, and p99 is within the limit."""
    rig.resize(count)
    # One stall of the machine reaches every pipeline, and says nothing of their count.
    for _ in range(_TRIES):
        is_decoding = decoding(rig.listeners, _OPENING_S + window_s)
        found = measured(rig.listeners, lambda: time.sleep(seconds)).describe()
        fit = found["hops"] > 0 and found["missed"] == 0 and found["p99"] <= limit_ms
        if fit or not is_decoding or (count > 1 and found["missed"] > found["hops"]):
            break
    return {"pipelines": count, "fit": fit, **found}


def climb(attempt: Callable[[int], dict[str, Any]], most: int, limit_ms: float) -> list[dict[str, Any]]:
    """Trials of ever more pipelines, up to `most` or to the first that doesn't fit.

    The steps shrink as p99 nears the limit, so that the machine is never far overloaded.
    """
    trials = [attempt(1)]
    while (last := trials[-1])["fit"] and last["pipelines"] < most:
        count, used = last["pipelines"], last["p99"] / limit_ms
        growth = 4 if used < 1 / 8 and count < 16 else 2 if used < 1 / 2 else 1.5
        trials.append(attempt(min(math.ceil(count * growth), most)))
    return trials
