"""A signal that the model doesn't fit commands nothing."""

from typing import get_args

import numpy as np
import pytest

from nervelane.pipelines import Pipeline, adapt
from nervelane.pipelines.decoding.reasons import STATE_OF, Misfit, Reason
from nervelane.pipelines.decoding.rules.fitting import Fitting
from nervelane.pipelines.training.background import EVERYDAY
from tests.support.misfits import MISFITS
from tests.support.models import acted, altered, commands_in, emg, grip, signal_of

GESTURES = ["fist", "open", "flexion", "extension"]


def routine(seed):
    return acted(
        ("rest", 3), *(step for name in GESTURES for step in (("rest", 1.5), (name, 2.5))), seed=seed
    )


@pytest.mark.parametrize("fault", MISFITS)
def test_it_stops_commands_names_the_cause_and_ends_with_it(backend, fault):
    (reason, words, change), pipeline = MISFITS[fault], Pipeline(grip(), backend=backend.name)
    assert commands_in(pipeline.push(routine(1))) == GESTURES
    pipeline.push(change(np.vstack([routine(2), routine(3)])))
    stopped = pipeline.push(change(routine(4)))
    assert {(d.state, d.label) for d in stopped} == {("bad_signal", "rest")}
    assert {d.reason for d in stopped} - {"faulty_channel"} == {reason}
    assert words in pipeline.rule(Fitting).evidence.words
    pipeline.push(routine(5))
    assert commands_in(pipeline.push(routine(6))) == GESTURES


@pytest.mark.parametrize("fault", ["turned", "reversed", "swapped", "gain"])
def test_no_wrong_command_comes_before_that_and_a_recalibration_mends_it(fault):
    change = MISFITS[fault][2]
    for d in Pipeline(grip(), backend="cpu").push(change(routine(2))):
        made = GESTURES[(d.sample - 3500) // 4000] if d.sample >= 4500 else "rest"
        assert d.label in ("rest", made)
    model = adapt(grip(), [altered(emg(3, 1), change(signal_of(emg(3, 1))))], backend="cpu").model
    assert commands_in(Pipeline(model, backend="cpu").push(change(routine(4)))) == GESTURES


def test_a_good_signal_trips_nothing_whatever_the_wearer_does():
    holds = [(name, 12, strength) for name in (*GESTURES, "pinch", "point") for strength in (0.3, 2)]
    signal = acted(*(step for hold in holds for step in (("rest", 2), hold)), (EVERYDAY, 120))
    assert not {d.reason for d in Pipeline(grip(), backend="cpu").push(signal)} & set(get_args(Misfit))


def test_another_rate_stops_commands_and_they_wait_for_rest_afterwards():
    pipeline = Pipeline(grip(), backend="cpu")
    pipeline.push(acted(("rest", 1), ("fist", 1)))
    pipeline.set_pace(is_off=True)
    assert {(d.state, d.reason) for d in pipeline.push(acted(("fist", 1)))} == {("bad_signal", "rate")}
    pipeline.set_pace(is_off=False)
    assert commands_in(pipeline.push(acted(("fist", 1), ("rest", 1), ("open", 1)))) == ["open"]


def test_every_reason_has_a_state_and_a_row_in_the_manual(request):
    manual = (request.config.rootpath / "docs/decisions.md").read_text()
    assert set(STATE_OF) == set(get_args(Reason))
    assert [reason for reason in STATE_OF if f"`{reason}`" not in manual] == []
