"""Prometheus metrics. docs/deployment.md lists them."""

import asyncio
import itertools
import statistics
from array import array
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, get_args

import numpy as np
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
_MOST_UNCOUNTED, _RECENT_HOPS = 2048, 64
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

    Its times are sorted into buckets in bulk. The library's histograms would cost as much as the message.
    """

    def __init__(self, faults: Counter, dropped: Counter) -> None:
        self.faults, self.dropped = faults, dropped
        self._times = array("d")
        """For each hop that isn't counted yet, when each step began, and when the last one ended."""
        self._counts = np.zeros((len(_STEPS), len(_BUCKETS_S) + 1), np.int64)
        self._sums_s, self._recent_s = np.zeros(len(_STEPS)), np.zeros(0)

    @property
    def transport_ms(self) -> float | None:
        """The recent median from a window's last sample to its message."""
        self._count()
        return round(1000 * statistics.median(self._recent_s.tolist()), 1) if len(self._recent_s) else None

    def observe(self, report: protocol.Report, sent_at: float) -> None:
        """Take the times of a report's newest hop."""
        self._times.fromlist([report.hops[-1][1], report.arrived, report.decided, sent_at])
        if len(self._times) > _MOST_UNCOUNTED:
            self._count()

    def latencies(self) -> list[_Latency]:
        """A copy, for another thread to read."""
        self._count()
        return list(zip(_STEPS, self._counts.tolist(), self._sums_s.tolist(), strict=True))

    def _count(self) -> None:
        if not self._times:
            return
        times, self._times = np.array(self._times).reshape(-1, 4).T, array("d")
        seconds = times[[1, 2, 3, 3]] - times[[0, 1, 2, 0]]
        for counts, buckets in zip(self._counts, np.searchsorted(_BUCKETS_S, seconds), strict=True):
            counts += np.bincount(buckets, minlength=len(counts))
        self._sums_s += seconds.sum(axis=1)
        self._recent_s = np.concatenate([self._recent_s, seconds[-1]])[-_RECENT_HOPS:]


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
        latencies = {}
        for name, own in list(self._pipelines.items()):
            latencies[name] = own.latencies()
            await asyncio.sleep(0)
        snapshot.register(_Latencies(latencies))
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
