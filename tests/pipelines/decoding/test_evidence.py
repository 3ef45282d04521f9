"""Evidence that adds up, in place of a vote."""

import pytest

from nervelane.pipelines import Policy, train
from nervelane.pipelines.decoding.delay import pipeline_budget
from nervelane.pipelines.decoding.rules.evidence import Evidence
from nervelane.pipelines.decoding.rules.vote import Vote
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.emg import SimulatedEmg
from tests.support.rules import decoder, outcomes, prepared, window


def weighing(hop_ms=25):
    gated = decoder(hop_ms=hop_ms)
    gated.model.gate = {"calm": [0]}
    return prepared(Evidence, gated)


# The need runs from 25 ms at a confidence of 0.95 to 100 ms at 0.6, and is 50 ms halfway.
@pytest.mark.parametrize(
    ("confidence", "hop_ms", "hops"), [(1, 25, 1), (0.95, 25, 1), (0.775, 25, 2), (0.6, 25, 4), (0.6, 10, 10)]
)
def test_a_clear_gesture_is_commanded_sooner_than_a_doubtful_one(confidence, hop_ms, hops):
    found = outcomes(weighing(hop_ms), [window("a", confidence) for _ in range(12)])
    assert found == ["vote"] * (hops - 1) + ["a"] * (13 - hops)


def test_one_gestures_evidence_counts_for_no_other():
    assert outcomes(weighing(), [window(name, 0.775) for name in "ababb"]) == [*["vote"] * 4, "b"]


def test_a_command_outlasts_a_slip_of_50_ms_and_no_more():
    names = ["a", "b", "rest", "a", "rest", "rest", "rest", "rest"]
    assert outcomes(weighing(), [window(name, 0.99) for name in names]) == [*["a"] * 6, "rest", "rest"]


def test_a_fault_clears_it():
    rule = weighing()
    assert outcomes(rule, [window("a", 0.6) for _ in range(4)])[-1] == "a"
    rule.overruled(window(), "faulty_channel")
    assert outcomes(rule, [window("a", 0.6)]) == ["vote"]


def test_a_model_without_a_rest_gate_keeps_a_vote_of_three():
    assert not Evidence().prepare(Policy(), decoder())
    assert outcomes(prepared(Vote), [window("a"), window("a")]) == ["vote", "a"]


def test_the_default_budget_is_within_160_ms_at_the_rate_whose_filters_are_slowest():
    about = train("emg", [record(SimulatedEmg(rate_hz=200), 1)], backend="cpu").describe()
    budget = pipeline_budget(about, Policy(), 2.0)
    assert (budget["window"], budget["hop"], budget["vote"]) == (100, 12.5, 0) and budget["total"] <= 160
    assert pipeline_budget(about, Policy(vote=5, dwell_ms=30), None)["vote"] == 2 * 25 + 2 * 25
