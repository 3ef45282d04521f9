import json

import pytest

from nervelane.pipelines import Policy
from nervelane.pipelines.decoding.quality import Fault
from nervelane.pipelines.decoding.rules import RULES
from nervelane.pipelines.decoding.rules.armed import Armed
from nervelane.pipelines.decoding.rules.confident import Confident
from nervelane.pipelines.decoding.rules.cued import Cued
from nervelane.pipelines.decoding.rules.dwell import Dwell
from nervelane.pipelines.decoding.rules.sound import Sound
from nervelane.pipelines.decoding.rules.timely import Timely
from nervelane.pipelines.decoding.rules.vote import Vote
from nervelane.pipelines.decoding.rules.warm import Warm
from tests.support.rules import decoder, outcomes, prepared, window


def at(*samples):
    return [window(sample=sample) for sample in samples]


@pytest.mark.parametrize("kind", RULES)
def test_what_a_rule_remembers_is_json(kind):
    snapshot, other = kind().snapshot(), kind()
    other.restore(json.loads(json.dumps(snapshot)))
    assert other.snapshot() == snapshot


def test_only_a_disarmed_pipeline_needs_the_first_rule():
    rule = Armed()
    assert not rule.prepare(Policy(), decoder())
    rule.is_armed = False
    assert rule.prepare(Policy(), decoder())
    assert outcomes(rule, at(999)) == ["disarmed"]


def test_late_windows():
    rule = Timely()
    rule.late_before = 1000
    assert outcomes(rule, at(999, 1000)) == ["late", "a"]


def test_warm_after_a_window_and_the_settling():
    assert outcomes(prepared(Warm), at(298, 299)) == ["warming_up", "a"]


def test_a_fault_holds_until_it_has_left_the_window_and_the_filters():
    faulty = window(sample=999, faults=[Fault(0, "flat", True)])
    assert outcomes(prepared(Sound), [faulty, *at(1199, 1200)]) == ["faulty_channel", "faulty_channel", "a"]
    assert outcomes(prepared(Sound, max_bad_channels=1), [faulty]) == ["a"]
    assert outcomes(prepared(Sound), [window(faults=[Fault(0, "mains", False)])]) == ["a"]


def test_a_window_must_lie_wholly_in_a_cue():
    rule = Cued()
    rule.cues, rule.duration = ["go"], 500
    assert rule.prepare(Policy(), decoder())
    rule.mark(1000, "go")
    assert outcomes(rule, at(999, 1198, 1199, 1499, 1500)) == ["no_cue", "no_cue", "a", "a", "no_cue"]
    rule.mark(1300, "stop")
    assert outcomes(rule, at(1299, 1300)) == ["a", "no_cue"]


def test_the_threshold():
    assert outcomes(prepared(Confident, threshold=0.6), [window("a", 0.6), window("a", 0.59)]) == [
        "a",
        "unsure",
    ]


def test_hysteresis_keeps_only_the_standing_command():
    hops = [("a", 0.7, None), ("a", 0.7, "a"), ("a", 0.59, "a"), ("b", 0.7, "a")]
    windows = [window(name, confidence, standing=standing) for name, confidence, standing in hops]
    rule = prepared(Confident, threshold=0.8, hysteresis=0.2)
    assert outcomes(rule, windows) == ["unsure", "a", "unsure", "unsure"]


def test_the_vote_counts_a_vote_hop_against_every_class():
    rule = prepared(Vote, vote=3)
    assert outcomes(rule, map(window, "aab")) == ["vote", "a", "a"]
    rule.overruled(window(), "unsure")
    assert outcomes(rule, map(window, "bca")) == ["b", "vote", "vote"]
    rule.overruled(window(), "faulty_channel")
    assert outcomes(rule, map(window, "aa")) == ["vote", "a"]


def test_a_gesture_dwells_and_rest_does_not():
    found = outcomes(prepared(Dwell, dwell_ms=100), map(window, ["a", "a", "a", "rest", "a"]))
    assert found == ["dwell", "dwell", "a", "rest", "dwell"]
