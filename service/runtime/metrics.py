"""Prometheus metrics. docs/deployment.md lists them."""

import asyncio
import statistics
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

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


class PipelineMetrics:
    """The metrics that one pipeline updates."""

    def __init__(self, latency: Sequence[Histogram], faults: Counter, dropped: Counter) -> None:
        self._transport, self._decode, self._deliver, self._total = latency
        self.faults, self.dropped = faults, dropped
        self._totals_s: deque[float] = deque(maxlen=64)

    @property
    def transport_ms(self) -> float | None:
        """The recent median from a window's last sample to its message."""
        return round(1000 * statistics.median(self._totals_s), 1) if self._totals_s else None

    def observe(self, report: protocol.Report, sent_at: float) -> None:
        """Take the times of a report's newest hop."""
        timestamp = report.hops[-1][1]
        self._transport.observe(report.arrived - timestamp)
        self._decode.observe(report.decided - report.arrived)
        self._deliver.observe(sent_at - report.decided)
        self._total.observe(sent_at - timestamp)
        self._totals_s.append(sent_at - timestamp)


class Metrics:
    """One service's registry."""

    def __init__(self, failed_recordings: Callable[[], int]) -> None:
        self._rendering = asyncio.Lock()
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        text = "Stored recordings that ended early."
        self._failed_recordings = Gauge("nervelane_failed_recordings", text, registry=registry)
        self._count_failed = failed_recordings
        self._latency = Histogram(
            "nervelane_latency_seconds",
            "From a window's last sample to its message, by step.",
            ["pipeline", "step"],
            buckets=_BUCKETS_S,
            registry=registry,
        )
        self._faults, self._dropped = (
            Counter(f"nervelane_{name}", text, ["pipeline"], registry=registry)
            for name, text in (
                ("faults", "Times that a running pipeline went to no_signal or bad_signal."),
                ("dropped_messages", "Messages that a slow subscriber never got."),
            )
        )

    def add_pipeline(self, name: str) -> PipelineMetrics:
        """Start a pipeline's series."""
        latency = [self._latency.labels(name, step) for step in _STEPS]
        return PipelineMetrics(latency, self._faults.labels(name), self._dropped.labels(name))

    def remove_pipeline(self, name: str) -> None:
        """End them."""
        for step in _STEPS:
            self._latency.remove(name, step)
        self._faults.remove(name)
        self._dropped.remove(name)

    async def render(self, pipelines: "list[PipelineStatus]", engines: list[EngineStatus]) -> bytes:
        """The exposition text, with these statuses. For many pipelines, it is too long a step."""
        self._failed_recordings.set(self._count_failed())
        snapshot = CollectorRegistry()
        snapshot.register(_Statuses(pipelines, engines))
        async with self._rendering:
            return await asyncio.to_thread(
                lambda: generate_latest(self._registry) + generate_latest(snapshot)
            )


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
        ready = GaugeMetricFamily("nervelane_engine_ready", "1 while the engine runs.", labels=["device"])
        restarts = CounterMetricFamily(
            "nervelane_engine_restarts", "Restarts of the engine.", labels=["device"]
        )
        for engine in self._engines:
            ready.add_metric([str(engine.device)], engine.ready)
            restarts.add_metric([str(engine.device)], engine.restarts)
        yield from (state, subscribers, *counts.values(), refits, estimated, recording, ready, restarts)
