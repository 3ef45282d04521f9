"""Brief gestures, and the wearer's own switch."""

import pytest
from pydantic import ValidationError

from nervelane.pipelines import MismatchError, Pipeline, Policy, adapt, evaluate, predict
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.emg import SimulatedEmg, SimulatedTaps
from nervelane.pipelines.training.background import EVERYDAY
from tests.support.models import acted, commands_in, everyday, grip, taps

REST = ("rest", 1.5)
MODES = [
    {"name": "power", "commands": ["fist", "open"]},
    {"name": "fine", "commands": {"fist": "pinch"}},
]


def made(*gestures, seconds=1.0):
    return acted(REST, *(step for name in gestures for step in ((name, seconds), REST)))


def test_each_brief_gesture_is_commanded_once_soon_after_its_peak(backend):
    gestures = ["snap", "tap", "flick", "snap", "snap"]
    model = from_bytes(to_bytes(taps()))
    events = [d for d in Pipeline(model, backend=backend.name).push(made(*gestures, seconds=1.5)) if d.event]
    assert [(d.label, d.event) for d in events] == [
        (name, {"gesture": name, "sample": d.sample}) for name, d in zip(gestures, events, strict=True)
    ]
    peaks = range(1500 + 920, 16_500, 3000)
    assert all(0 < d.sample - peak < 700 for d, peak in zip(events, peaks, strict=True))


def test_everyday_activity_and_held_gestures_are_no_brief_ones():
    assert commands_in(predict(taps(), everyday(9, 120), backend="cpu")) == []
    assert commands_in(Pipeline(taps(), backend="cpu").push(made("fist", "open", seconds=2))) == []


def test_a_model_of_brief_gestures_is_recalibrated_and_evaluated():
    adapted = adapt(taps(), [record(SimulatedTaps(3), 2)], backend="cpu")
    found = evaluate(adapted.model, [record(SimulatedTaps(4), 3)], background=[everyday(9)], backend="cpu")
    assert (found.gestures, found.missed_gestures, found.wrong_share, found.false_starts) == (9, 0, 0, 0)
    assert 0 < found.time_to_command_ms < 700


@pytest.mark.parametrize("gesture", ["extension", "co-contraction"])
def test_a_gesture_puts_it_to_sleep_and_wakes_it(backend, gesture):
    pipeline = Pipeline(grip(), Policy(switch={"sleep": gesture}), backend=backend.name)
    decisions = pipeline.push(made("fist", gesture, "open", "fist", gesture, "flexion"))
    assert commands_in(decisions) == ["fist", "flexion"]
    assert {(d.state, d.reason) for d in decisions if 5200 < d.sample < 11_500} == {("asleep", "asleep")}


def test_a_brief_gesture_does_so_too():
    pipeline = Pipeline(taps(), Policy(switch={"sleep": "snap"}), backend="cpu")
    assert commands_in(pipeline.push(made("tap", "snap", "tap", "snap", "flick", seconds=1.5))) == [
        "tap",
        "flick",
    ]


def test_holding_the_gesture_counts_once_and_a_twitch_does_not_count():
    policy = Policy(switch={"sleep": "extension"})
    assert Pipeline(grip(), policy, backend="cpu").push(made("extension", seconds=5))[-1].state == "asleep"
    assert Pipeline(grip(), policy, backend="cpu").push(made("extension", seconds=0.1))[-1].state == "active"


def test_strong_gestures_and_everyday_activity_are_no_co_contraction():
    strong = [step for name in SimulatedEmg.classes[1:] for step in (REST, (name, 2, 2))]
    pipeline = Pipeline(grip(), Policy(switch={"sleep": "co-contraction"}), backend="cpu")
    assert "asleep" not in {d.state for d in pipeline.push(acted(*strong, (EVERYDAY, 60)))}


def test_another_gesture_steps_through_the_modes():
    pipeline = Pipeline(grip(), Policy(switch={"mode": "extension", "modes": MODES}), backend="cpu")
    decisions = pipeline.push(made("fist", "flexion", "extension", "fist", "open", "extension", "open"))
    assert commands_in(decisions) == ["fist", "pinch", "open"]
    assert {(d.label, d.mode) for d in decisions if d.label != "rest"} == {
        ("fist", "power"),
        ("pinch", "fine"),
        ("open", "power"),
    }
    assert {d.prediction for d in decisions if d.reason == "not_in_mode"} == {"flexion", "open"}


def test_it_never_overrules_a_disarm():
    pipeline, policy = Pipeline(grip(), backend="cpu"), Policy(switch={"sleep": "extension"})
    pipeline.configure(policy, "rest", armed=False)
    pipeline.set_switch(asleep=True)
    pipeline.press("extension")
    assert {d.state for d in pipeline.push(made("extension", "fist"))} == {"disarmed"}
    pipeline.configure(policy, "rest", armed=True)
    assert pipeline.push(made("fist"))[-1].state == "asleep"


@pytest.mark.parametrize(
    ("switch", "error", "words"),
    [
        ({"sleep": "wink"}, MismatchError, "names wink, but the gestures are"),
        ({"sleep": "rest"}, MismatchError, "names rest"),
        ({"mode": "fist", "modes": MODES}, MismatchError, 'mode "power" names fist'),
        ({"sleep": "fist", "mode": "fist", "modes": MODES}, ValidationError, "another one for mode"),
        ({"mode": "flexion", "modes": MODES[:1]}, ValidationError, "two modes or more"),
    ],
)
def test_a_switch_that_cannot_work_is_refused(switch, error, words):
    with pytest.raises(error, match=words):
        Pipeline(grip(), Policy(switch=switch), backend="cpu")
