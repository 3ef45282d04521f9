"""The time of a hop, from samples in host memory to a decision."""

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops import quality
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.models.model import QUALITY_KEY, Model

Push: TypeAlias = Callable[[NDArray[np.float32]], object]
Spread: TypeAlias = dict[str, float]

POINTS = ("p50", "p99", "max")
PAUSE_S = 0.01
"""Between paced hops. It leaves the processor's caches cold, as in real use."""
_ROUNDS = 4
_LEAST_HOPS = 3
_NOISE_VALUES = 1 << 21
_NOISE_HOPS = 400


def spread(values: Sequence[float], digits: int = 1) -> Spread:
    """The median, the 99th percentile and the maximum."""
    found = np.percentile(values, (50, 99, 100)).tolist()
    return {name: round(value, digits) for name, value in zip(POINTS, found, strict=True)}


def noise_for(model: Model) -> NDArray[np.float32]:
    """(hops, samples, channels) of white noise that passes the model's quality check, to play in a loop."""
    limits = model.learned[QUALITY_KEY]["limits"].astype(np.float64)
    low, high = limits[quality.LOW_LEVEL], limits[quality.LEVEL]
    level = np.where(low > 0, np.sqrt(low * high), np.minimum(high / 8, 1e3))
    if model.gate:  # Anything steadier and louder would be taken for rest at another gain.
        level = np.minimum(level, np.maximum(2 * np.exp(model.gate["quiet"][0] / 2), 2 * low))
    hop, channels = model.layout.hop, len(model.channels)
    hops = min(max(_NOISE_VALUES // (hop * channels), 1), _NOISE_HOPS)
    noise = np.random.default_rng(0).standard_normal((hops, hop, channels), np.float32)
    noise *= (level / np.sqrt(2)).astype(np.float32)
    return noise


def warmed(model: Model, backend: str, chunks: NDArray[np.float32]) -> Pipeline:
    """A pipeline that is past its warm-up, so that each further hop goes through the policy."""
    pipeline = Pipeline(model, backend=backend)
    hops = (pipeline.decoder.window + pipeline.decoder.settle) // model.layout.hop + 1
    for chunk in itertools.islice(itertools.cycle(chunks), hops):
        pipeline.push(chunk)
    return pipeline


def hop_times_us(
    contenders: Mapping[str, Push], chunks: NDArray[np.float32], seconds: float
) -> dict[str, dict[str, Any]]:
    """Each contender's `spread` when paced, and under `back_to_back` without pauses.

    Each is paced for `seconds`, and runs back to back for a quarter of that. They take turns, so that a busy
    moment of the machine falls on all alike.
    """
    signals = {name: itertools.cycle(chunks) for name in contenders}
    found: dict[tuple[str, bool], list[float]] = {
        (name, paced): [] for name in contenders for paced in (False, True)
    }
    for _ in range(_ROUNDS):
        for (name, paced), times in found.items():
            turn_s = seconds / _ROUNDS / (1 if paced else 4)
            times += _turn(contenders[name], signals[name], turn_s, paced)
    return {
        name: {
            **spread(found[name, True]),
            "hops": len(found[name, True]),
            "back_to_back": {**spread(found[name, False]), "hops": len(found[name, False])},
        }
        for name in contenders
    }


def _turn(push: Push, chunks: Iterator[NDArray[np.float32]], seconds: float, paced: bool) -> list[float]:
    push(next(chunks))  # Another contender had the caches.
    times: list[float] = []
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times) < _LEAST_HOPS:
        chunk = next(chunks)
        if paced:
            time.sleep(PAUSE_S)
        start = time.perf_counter_ns()
        push(chunk)
        times.append((time.perf_counter_ns() - start) / 1000)
    return times
