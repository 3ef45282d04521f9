"""The cues, on a clock that the test turns."""

import pytest
from pydantic import ValidationError

from nervelane.service.calibration.plan import CalibrationPlan
from nervelane.service.calibration.schedule import Schedule
from nervelane.service.common.errors import ConflictError, NotFoundError


class Run:
    """A schedule that starts at 100 s, with 3 s of lead, 2 s of rest and 3 s of each gesture."""

    def __init__(self, **plan):
        self.shown, self.labels, self.now = [], {}, 100.0
        self.schedule = Schedule(
            CalibrationPlan(**{"gestures": ["a", "b"], "repetitions": 2, "order": "listed"} | plan),
            self.now,
            self,
        )

    def show(self, label, time):
        self.shown.append((time, label))

    def keep(self, cue):
        self.labels[cue.cue] = (cue.label, cue.repetition, cue.start, cue.stop)

    def discard(self, cue):
        del self.labels[cue.cue]

    def until(self, time, has_signal=True):
        while self.now < time:
            self.now += 0.25
            self.schedule.advance(self.now, has_signal=has_signal)
        return self.schedule.state

    @property
    def gestures(self):
        return [trial for trial in self.labels.values() if trial[0] != "rest"]


def test_each_repetition_has_every_gesture_after_a_rest():
    run = Run()
    assert (run.until(122.75), run.until(123)) == ("cueing", "review")
    assert run.gestures == [("a", 0, 105, 108), ("b", 0, 110, 113), ("a", 1, 115, 118), ("b", 1, 120, 123)]
    assert run.shown[:4] == [(100, "rest"), (103, "rest"), (105, "a"), (108, "rest")]
    assert run.shown[-1] == (123, "")


def test_a_late_tick_keeps_every_cue_on_its_time():
    run, punctual = Run(), Run()
    run.schedule.advance(130, has_signal=True)
    punctual.until(130)
    assert (run.labels, run.shown) == (punctual.labels, punctual.shown)


@pytest.mark.parametrize(("when", "start"), [(106, 125), (111, 125), (140, 145)])
def test_a_repetition_that_is_done_again_replaces_the_old_one(when, start):
    run = Run()
    run.until(when)
    run.schedule.redo(1, run.now)
    assert (run.schedule.state, run.until(200)) == ("cueing", "review")
    assert run.gestures == [
        ("b", 0, 110, 113),
        ("a", 1, 115, 118),
        ("b", 1, 120, 123),
        ("a", 0, start, start + 3),
    ]


def test_only_a_cue_that_was_shown_can_be_done_again_and_only_once():
    run = Run()
    run.until(109)
    run.schedule.redo(1, run.now)
    for number, error in ((1, ConflictError), (3, ConflictError), (10, NotFoundError)):
        with pytest.raises(error):
            run.schedule.redo(number, run.now)


def test_a_hitch_changes_nothing():
    run = Run()
    run.until(106)
    assert (run.until(107, has_signal=False), run.until(123), len(run.labels)) == ("cueing", "review", 8)


@pytest.mark.parametrize("lost_at", [106, 107.75])
def test_without_signal_it_waits_and_repeats_what_was_spoilt(lost_at):
    run = Run()
    run.until(lost_at)
    assert run.until(150, has_signal=False) == "waiting"
    assert (run.gestures, run.shown[-1][1]) == ([], "")
    assert run.until(200) == "review"
    assert [trial[:2] for trial in run.gestures] == [("b", 0), ("a", 1), ("b", 1), ("a", 0)]
    assert run.gestures[0][2] >= 153


def test_a_loss_just_before_the_end_is_noticed_after_it():
    run = Run()
    run.until(122.5)
    assert (run.until(123, has_signal=False), run.until(125, has_signal=False)) == ("review", "waiting")
    assert len(run.gestures) == 3


def test_a_cue_that_is_cut_short_gets_no_label():
    run = Run()
    run.until(112)
    run.schedule.close(run.now)
    assert (run.gestures, run.shown[-1]) == ([("a", 0, 105, 108)], (112, ""))


def test_own_markers_last_until_the_next_or_for_hold_s():
    run = Run(markers={"name": "lab"})
    for time, marker in ((101, "a"), (103, "noise"), (104, "b"), (110, "a"), (110.5, "a"), (112, "rest")):
        run.until(time)
        run.schedule.hear(marker, time)
    run.schedule.close(114)
    assert list(run.labels.values()) == [
        ("a", 0, 101, 103),
        ("b", 0, 104, 107),
        ("a", 1, 110.5, 112),
        ("rest", 0, 112, 114),
    ]
    assert run.schedule.cues[2].problem == "The next marker came too soon."


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ({}, "give the gestures"),
        ({"gestures": ["fist", "rest"]}, "Leave it out"),
        ({"gestures": ["fist", " Fist"]}, "name of its own"),
        ({"gestures": [" "]}, "blank"),
        ({"gestures": ["fist"], "rest_s": 0.8}, "longer than reaction_s"),
    ],
)
def test_a_bad_plan_is_refused(plan, words):
    with pytest.raises(ValidationError, match=words):
        CalibrationPlan(**plan)


def test_by_default_each_repetition_has_an_order_of_its_own_however_many_there_are():
    cues = Schedule(CalibrationPlan(gestures=tuple("abcd"), repetitions=200), 0, Run()).cues
    orders = [[cue.label for cue in cues[start : start + 8]][1::2] for start in range(0, 1600, 8)]
    assert len(cues) == 1600 and all(sorted(order) == list("abcd") for order in orders)
    assert len(set(map(tuple, orders))) > 12
    with pytest.raises(ValidationError, match="holds 480 repetitions"):
        CalibrationPlan(gestures=tuple("abcd"), repetitions=481)


def test_every_position_meets_every_effort_and_a_redo_keeps_both():
    run = Run(gestures=["a"], repetitions=4, positions=["up", "down"], efforts=["weak", "firm"])
    run.until(200)
    run.schedule.redo(3, run.now)
    asked = [(cue.position, cue.effort) for cue in run.schedule.cues[1::2]]
    assert asked == [("up", "weak"), ("down", "firm"), ("up", "firm"), ("down", "weak"), ("down", "firm")]


def test_a_target_to_follow_has_a_cue_for_each_level():
    run = Run(gestures=["grip"], repetitions=1, levels=[1, 0.25])
    run.until(200)
    assert run.gestures == [("grip 100%", 0, 105, 108), ("grip 25%", 0, 108, 111)]
