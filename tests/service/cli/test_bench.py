import json
import types

import numpy as np
import pytest

from nervelane.pipelines import save_model, train
from nervelane.pipelines.simulation.emg import SimulatedEmg
from nervelane.service.cli.bench.capacity import climb
from nervelane.service.cli.bench.hops import noise_for, warmed
from nervelane.service.cli.bench.traffic import TimedSubscriber
from tests.support.models import altered, emg, grip, imagery, recipe, signal_of
from tests.support.outlet import Amplifier
from tests.support.processes import run


def test_it_times_a_model_of_epochs_beside_a_running_service(service, follow, stream, backend, tmp_path):
    save_model(train(recipe(epochs=True), [emg()], backend="cpu"), tmp_path / "model")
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
    for times in (*found["hop_us"].values(), found["hop_us"]["cpu"]["back_to_back"], found["latency_ms"]):
        assert 0 < times["p50"] <= times["p99"] <= times["max"]
    (trial,) = found["trials"]
    assert found["pipelines"] == trial["fit"]
    assert sum(trial["states"].values()) == trial["hops"] > 0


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
    assert {decision.state for decision in decisions} <= {"active", "rejected"}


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
