"""Prometheus metrics. docs/deployment.md lists them."""

import asyncio
import itertools
import statistics
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from nervelane.pipelines.decoding.reasons import State
from nervelane.pipelines.engine import protocol
from nervelane.service.processes.supervisor import EngineStatus

if TYPE_CHECKING:
    from nervelane.service.runtime.status import PipelineStatus

_STEPS = ("transport", "decode", "deliver", "total")
_BUCKETS_S = (0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0)
_ENGINE_COUNTS = {
    "hops": "Windows decoded.",
    "skipped_samples": "Samples that came too late to be commands.",
    "invalid_values": "NaN, infinite and absurd values that were replaced.",
    "gaps": "Gaps in the stream's timestamps.",
    "markers": "Markers placed on the signal.",
    "reconnects": "Times that the stream was opened again.",
}

_Latency = tuple[str, list[int], float]
"""A step, its count in each bucket, and its sum in seconds."""


class PipelineMetrics:
    """The metrics that one pipeline updates.

    It counts its latencies itself. The library's histograms, with their locks, cost as much as the message.
    """

    def __init__(self, faults: Counter, dropped: Counter) -> None:
        self._counts = [[0] * (len(_BUCKETS_S) + 1) for _ in _STEPS]
        self._sums_s = [0.0] * len(_STEPS)
        self.faults, self.dropped = faults, dropped
        self._totals_s: deque[float] = deque(maxlen=64)

    @property
    def transport_ms(self) -> float | None:
        """The recent median from a window's last sample to its message."""
        return round(1000 * statistics.median(self._totals_s), 1) if self._totals_s else None

    def observe(self, report: protocol.Report, sent_at: float) -> None:
        """Take the times of a report's newest hop."""
        timestamp, arrived, decided = report.hops[-1][1], report.arrived, report.decided
        counts, sums_s, total_s = self._counts, self._sums_s, sent_at - timestamp
        for step, seconds in enumerate((arrived - timestamp, decided - arrived, sent_at - decided, total_s)):
            counts[step][bisect_left(_BUCKETS_S, seconds)] += 1
            sums_s[step] += seconds
        self._totals_s.append(total_s)

    def latencies(self) -> list[_Latency]:
        """A copy, for another thread to read."""
        return list(zip(_STEPS, map(list.copy, self._counts), self._sums_s, strict=True))


class Metrics:
    """One service's registry."""

    def __init__(self, failed_recordings: Callable[[], int]) -> None:
        self._rendering = asyncio.Lock()
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        text = "Stored recordings that ended early."
        self._failed_recordings = Gauge("nervelane_failed_recordings", text, registry=registry)
        self._count_failed = failed_recordings
        self._pipelines: dict[str, PipelineMetrics] = {}
        self._faults, self._dropped = (
            Counter(f"nervelane_{name}", text, ["pipeline"], registry=registry)
            for name, text in (
                ("faults", "Times that a running pipeline went to no_signal or bad_signal."),
                ("dropped_messages", "Messages that a slow subscriber never got."),
            )
        )

    def add_pipeline(self, name: str) -> PipelineMetrics:
        """Start a pipeline's series."""
        self._pipelines[name] = PipelineMetrics(self._faults.labels(name), self._dropped.labels(name))
        return self._pipelines[name]

    def remove_pipeline(self, name: str) -> None:
        """End them."""
        del self._pipelines[name]
        self._faults.remove(name)
        self._dropped.remove(name)

    async def render(self, pipelines: "list[PipelineStatus]", engines: list[EngineStatus]) -> bytes:
        """The exposition text, with these statuses. For many pipelines, it is too long a step."""
        self._failed_recordings.set(self._count_failed())
        snapshot = CollectorRegistry()
        snapshot.register(_Latencies({name: own.latencies() for name, own in self._pipelines.items()}))
        snapshot.register(_Statuses(pipelines, engines))
        async with self._rendering:
            return await asyncio.to_thread(
                lambda: generate_latest(self._registry) + generate_latest(snapshot)
            )


class _Latencies:
    def __init__(self, pipelines: dict[str, list[_Latency]]) -> None:
        self._pipelines = pipelines

    def collect(self) -> Iterator[Metric]:
        text = "From a window's last sample to its message, by step."
        family = HistogramMetricFamily("nervelane_latency_seconds", text, labels=["pipeline", "step"])
        bounds = [floatToGoString(bound) for bound in (*_BUCKETS_S, float("inf"))]  # type: ignore[no-untyped-call]
        for name, latencies in self._pipelines.items():
            for step, counts, sum_s in latencies:
                buckets = list(zip(bounds, itertools.accumulate(counts), strict=True))
                family.add_metric([name, step], buckets, sum_s)
        yield family


class _Statuses:
    def __init__(self, pipelines: "list[PipelineStatus]", engines: list[EngineStatus]) -> None:
        self._pipelines, self._engines = pipelines, engines

    def collect(self) -> Iterator[Metric]:
        state = GaugeMetricFamily(
            "nervelane_state", "1 for the pipeline's state.", labels=["pipeline", "state"]
        )
        subscribers = GaugeMetricFamily("nervelane_subscribers", "Decision websockets.", labels=["pipeline"])
        counts = {
            name: CounterMetricFamily(f"nervelane_{name}", text, labels=["pipeline"])
            for name, text in _ENGINE_COUNTS.items()
        }
        refits = CounterMetricFamily("nervelane_refits", "Refits of the ICA.", labels=["pipeline", "outcome"])
        estimated = GaugeMetricFamily(
            "nervelane_estimated_channels", "Faulty channels that are estimated.", labels=["pipeline"]
        )
        recording = GaugeMetricFamily("nervelane_recording", "1 while it is recorded.", labels=["pipeline"])
        for status in self._pipelines:
            recording.add_metric([status.name], status.recording is not None)
            estimated.add_metric([status.name], len(status.cleaning.estimated))
            for outcome, count in status.cleaning.refit.counts.items():
                refits.add_metric([status.name, outcome], count)
            for name in get_args(State):
                state.add_metric([status.name, name], status.state == name)
            subscribers.add_metric([status.name], status.subscribers)
            for name, family in counts.items():
                family.add_metric([status.name], status.counts.get(name, 0))
        ready = GaugeMetricFamily("nervelane_engine_ready", "1 while its engines all run.", labels=["device"])
        restarts = CounterMetricFamily(
            "nervelane_engine_restarts", "Restarts of its engines.", labels=["device"]
        )
        for device in sorted({engine.device for engine in self._engines}):
            own = [engine for engine in self._engines if engine.device == device]
            ready.add_metric([str(device)], all(engine.ready for engine in own))
            restarts.add_metric([str(device)], sum(engine.restarts for engine in own))
        yield from (state, subscribers, *counts.values(), refits, estimated, recording, ready, restarts)
