import json
import types

import numpy as np
import pytest

from nervelane.pipelines import save_model, train
from nervelane.pipelines.simulation.emg import SimulatedEmg
from nervelane.service.cli.bench import hops
from nervelane.service.cli.bench.capacity import climb
from nervelane.service.cli.bench.hops import noise_for, warmed
from nervelane.service.cli.bench.traffic import TimedSubscriber
from tests.support.models import altered, emg, grip, imagery, recipe, signal_of
from tests.support.outlet import Amplifier
from tests.support.processes import run


@pytest.mark.slow
def test_it_times_a_model_of_epochs_beside_a_running_service(service, follow, stream, backend, tmp_path):
    save_model(model := train(recipe(epochs=True), [emg()], backend="cpu"), tmp_path / "model")
    running = {"NERVELANE_PORT": str(service.port), "NERVELANE_DATA_DIR": str(service.data_dir)}
    with Amplifier(stream):
        subscriber = follow(deadline_ms=3000)
        first = subscriber.wait(state="active")
        flags = ["--json", "--seconds", 0.3, "--most", 1, "--backend", backend.name]
        done = run("bench", tmp_path / "model", *flags, env={**running, "NERVELANE_TOKEN": "secret"})
        assert {message["label"] for message in subscriber.messages[first:]} == {"fist"}
    assert [each["name"] for each in service.call("GET", "/v1/pipelines")] == ["hand"]
    assert "bench" not in [each["name"] for each in service.call("GET", "/v1/models")]

    found = json.loads(done.stdout)
    assert (found["hop_ms"], found["backend"]) == (50, backend.name)
    assert set(found["hop_us"]) == {"cpu", backend.name}
    assert (found["channels"], found["rate"], found["model_id"]) == (8, 1000, model.id)
    # Four turns of 75 ms, with 10 ms between hops, and at least 3 hops in each.
    assert all(12 <= times["hops"] <= 32 for times in found["hop_us"].values())
    (trial,) = found["trials"]
    assert found["latency_ms"] == {point: trial[point] for point in ("p50", "p99", "max")}
    assert found["pipelines"] == trial["fit"] == (trial["missed"] == 0 and trial["p99"] <= 50)
    assert sum(trial["states"].values()) == trial["hops"] > 0


def test_hop_times_are_those_of_the_hops_alone(monkeypatch):
    clock = types.SimpleNamespace(now_us=0, is_cold=False)

    def sleep(seconds):
        clock.now_us, clock.is_cold = clock.now_us + round(seconds * 1e6), True

    def taking(warm_us):
        def push(chunk):
            clock.now_us, clock.is_cold = clock.now_us + warm_us * (3 if clock.is_cold else 1), False

        return push

    fake = {"perf_counter": lambda: clock.now_us / 1e6, "perf_counter_ns": lambda: 1000 * clock.now_us}
    monkeypatch.setattr(hops, "time", types.SimpleNamespace(sleep=sleep, **fake))
    found = hops.hop_times_us({"quick": taking(700), "slow": taking(30_000)}, np.zeros((2, 1, 1)), 1.0)

    def steady(time_us, count):
        return {"p50": time_us, "p99": time_us, "max": time_us, "hops": 4 * count}

    # A paced turn is 250 ms, and the others 62.5 ms.
    assert found == {
        "quick": {**steady(2100, 21), "back_to_back": steady(700, 90)},
        "slow": {**steady(90_000, 3), "back_to_back": steady(30_000, 3)},
    }
    assert hops.spread([1000, *range(100)]) == {"p50": 50, "p99": 99, "max": 1000}


def forces():
    return train("emg-proportional", [SimulatedEmg(0).record_forces(10)], backend="cpu")


def with_a_flat_channel():
    signal = signal_of(emg()) * np.float32([0, *[1e-3] * 7])
    return train(recipe(), [altered(emg(), signal, unit="counts")], backend="cpu")


@pytest.mark.parametrize("make", [grip, imagery, forces, with_a_flat_channel])
def test_the_timed_hops_get_as_far_as_the_policy(make):
    model = make()
    noise = noise_for(model)
    decisions = warmed(model, "cpu", noise).push(np.concatenate(noise[:40]))
    assert len(decisions) == 40
    assert all(d.state in ("active", "rejected") or d.reason == "awaiting_rest" for d in decisions)


def test_a_tally_counts_lost_and_late_hops_as_missed():
    sender = types.SimpleNamespace(rate_hz=100, step=10, pushed_at=lambda timestamp, _: timestamp + 0.001)
    listener = TimedSubscriber("", sender)
    for hop, state in [(0, "active"), (1, "active"), (2, "rejected"), (4, "no_signal"), (5, "active")]:
        for fresh in (True, False):
            message = {"fresh": fresh, "state": state, "sample": 10 * hop + 9, "timestamp": hop / 10}
            listener.heard.append((hop / 10 + 0.003, json.dumps(message)))
    tally = listener.tally(0.05, 0.56)
    assert tally.latencies_ms == pytest.approx([2, 2, 2])
    assert (tally.missed, tally.states) == (2, {"active": 2, "rejected": 1})
    assert listener.tally(0.55, 0.86).missed == 3


@pytest.mark.parametrize(
    ("each_ms", "most", "counts"),
    [(11, 64, [1]), (1, 64, [1, 4, 8, 12]), (0.01, 64, [1, 4, 16, 32, 64]), (0.01, 5, [1, 4, 5])],
)
def test_the_climb_slows_near_the_limit_and_ends_at_the_first_failure(each_ms, most, counts):
    def attempt(count):
        return {"pipelines": count, "p99": count * each_ms, "fit": count * each_ms <= 10}

    assert [trial["pipelines"] for trial in climb(attempt, most, 10)] == counts
