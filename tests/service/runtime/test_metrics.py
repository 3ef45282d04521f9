import asyncio

import numpy as np
import pytest
from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from nervelane.pipelines.engine.protocol import Report
from nervelane.service.runtime.metrics import Metrics

NAME = "nervelane_latency_seconds"
BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0)


def latencies(text):
    (family,) = (each for each in text_string_to_metric_families(text.decode()) if each.name == NAME)
    return {(sample.name, *sorted(sample.labels.items())): sample.value for sample in family.samples}


@pytest.mark.parametrize("hops", [1, 1500])
def test_latencies_are_those_of_the_librarys_histogram(hops):
    metrics, registry = Metrics(lambda: 0), CollectorRegistry()
    own = metrics.add_pipeline("hand")
    oracle = Histogram(NAME, "", ["pipeline", "step"], buckets=BUCKETS, registry=registry)
    assert own.transport_ms is None
    ends = np.cumsum(10 ** np.random.default_rng(0).uniform(-5, 0.5, (hops, 3)), axis=1)
    ends[0] = 0.001, 0.003, 1.0  # On the edges of buckets.
    for arrived, decided, sent in ends.tolist():
        own.observe(Report([(None, 0.0)], arrived, decided, 0, 0, False, "warming_up"), sent)
        steps = {"transport": arrived, "decode": decided - arrived, "deliver": sent - decided, "total": sent}
        for step, seconds in steps.items():
            oracle.labels("hand", step).observe(seconds)
    found = latencies(asyncio.run(metrics.render([], [])))
    assert found == pytest.approx(latencies(generate_latest(registry)))
    assert own.transport_ms == round(1000 * np.median(ends[-64:, 2]), 1)
