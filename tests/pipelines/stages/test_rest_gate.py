"""Unknown movements, on the simulated arm and on real recordings."""

import dataclasses
import functools

import numpy as np
import pytest
from hypothesis import given, settings

from benchmarks import intent
from nervelane.pipelines import Model, ModelError, Pipeline, Policy, TrainingError, adapt, predict, train
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.simulation.emg import UNTAUGHT, SimulatedEmg
from nervelane.pipelines.training.background import EVERYDAY
from tests.support.kernels import chunks, cuts
from tests.support.models import acted, altered, commands_in, eeg, emg, everyday, grip, held, recipe

GESTURES = ("fist", "open", "flexion", "extension")
UNGATED = Policy(rest_gate=False, check_fit=False)


def decided(model, signal, policy=None, backend="cpu"):
    return Pipeline(model, policy, backend=backend).push(signal)


def starts(model, policy=None, seed=9):
    return len(commands_in(predict(model, everyday(seed, 120), policy, backend="cpu")))


@functools.cache
def taught_background():
    return train(recipe(), [emg()], background=[everyday(1)], backend="cpu")


@pytest.mark.parametrize("movement", UNTAUGHT)
def test_a_movement_that_was_not_taught_commands_nothing(backend, movement):
    signal = acted(("rest", 1), (movement, 3))
    assert commands_in(decided(grip(), signal, UNGATED, backend.name))
    decisions = decided(grip(), signal, None, backend.name)
    assert commands_in(decisions) == []
    assert (decisions[-1].state, decisions[-1].reason) == ("rejected", "unknown_movement")


@pytest.mark.parametrize("strength", [0.5, 1, 2])
@pytest.mark.parametrize("model", [grip, taught_background])
def test_half_and_twice_the_effort_still_work(model, strength):
    signal = acted(*(step for name in GESTURES for step in (("rest", 1.5), (name, 1.5, strength))))
    assert list(dict.fromkeys(commands_in(decided(model(), signal)))) == list(GESTURES)


def test_everyday_activity_commands_less_and_still_less_once_it_is_taught():
    before, gated, taught = starts(grip(), UNGATED), starts(grip()), starts(taught_background())
    assert before > 100 and gated <= before / 10 and taught <= gated / 2


def test_more_caution_gives_fewer_false_starts():
    bold, usual, careful = (starts(grip(), Policy(caution=caution, vote=3)) for caution in (0, 0.5, 1))
    assert bold > usual > careful
    assert starts(grip(), Policy(caution=0)) > starts(grip(), Policy()) <= usual


@pytest.mark.parametrize("policy", [{}, {"threshold": 0, "vote": 1}, {"threshold": 0.9, "vote": 4}])
def test_it_only_ever_takes_a_command_away_so_it_cannot_delay_a_stop(policy):
    random = np.random.default_rng(len(policy))
    steps = zip(random.choice([*GESTURES, "rest", *UNTAUGHT], 60), random.uniform(0.03, 0.9, 60), strict=True)
    signal = acted(("rest", 1), *steps)
    gated, plain = (
        np.array([d.label for d in decided(grip(), signal, Policy(rest_gate=is_on, **policy))])
        for is_on in (True, False)
    )
    assert np.all((gated == plain) | (gated == "rest"))
    assert np.any(gated != plain) and np.any(gated != "rest")


@settings(max_examples=5)
@given(cut_at=cuts(5000))
def test_any_chunking_predict_and_the_file_decide_alike(backend, cut_at):
    signal = acted(("rest", 0.8), ("fist", 0.7), (EVERYDAY, 3.5))
    pipeline = Pipeline(from_bytes(to_bytes(taught_background())), backend=backend.name)
    live = [decision for chunk in chunks(signal, cut_at) for decision in pipeline.push(chunk)]
    assert live == list(
        predict(taught_background(), altered(emg(), signal, labels=None), backend=backend.name)
    )
    assert {"unknown_movement", None} <= {decision.reason for decision in live}


def test_background_can_be_added_later_and_outlasts_a_recalibration():
    added = adapt(grip(), [], background=[everyday(1)], backend="cpu")
    assert added.is_better and added.old_accuracy is None
    for name, array in taught_background().gate.items():
        np.testing.assert_allclose(added.model.gate[name], array, atol=1e-3, err_msg=name)
    again = adapt(added.model, [emg(3, 1)], backend="cpu").model
    assert again.gate["background_s"] == 60
    assert starts(again) <= starts(adapt(grip(), [emg(3, 1)], backend="cpu").model) / 2


def test_trials_of_everyday_activity_are_background_and_no_class():
    steps = [*((name, 2) for _ in range(2) for each in GESTURES for name in ("rest", each)), (EVERYDAY, 20)]
    labels = np.repeat([name for name, _ in steps], [1000 * seconds for _, seconds in steps])
    model = train(recipe(), [altered(emg(), acted(*steps), labels=labels)], backend="cpu")
    assert (set(model.classes), model.gate["background_s"]) == ({"rest", *GESTURES}, 20)


def test_background_that_holds_a_gesture_is_said_to_and_the_gesture_still_works():
    added = adapt(grip(), [], background=[altered(emg(), held("fist", 20), labels=None)], backend="cpu")
    assert not added.is_better and "very like fist" in added.warnings[0]
    assert "fist" in commands_in(decided(added.model, acted(("rest", 1), ("fist", 3))))


def test_a_model_that_was_stored_without_a_gate_gets_one_from_what_it_remembers():
    blueprint = grip().blueprint.model_copy(update={"recipe": recipe()})
    old = Model(blueprint, {key: own for key, own in grip().learned.items() if key != "rest_gate"})
    signal = acted(("rest", 1), ("pinch", 2), ("rest", 2), ("open", 2))
    assert commands_in(decided(old, signal)) == ["open"]
    shared = [dataclasses.replace(d, model_id=old.id) for d in decided(old.shareable(), signal)]
    assert shared == decided(old, signal)
    forgetful = Model(blueprint, {key: own for key, own in old.learned.items() if key != "memory"})
    assert "too little to get a rest gate" in forgetful.describe()["warnings"][0]


def test_only_a_model_of_emg_has_one_by_default():
    assert not train("motor-imagery", [eeg()], backend="cpu").describe()["rest_gate"]
    assert not train(recipe(rest_gate=False), [emg()], backend="cpu").describe()["rest_gate"]
    with pytest.raises(TrainingError, match="this model has none"):
        train(recipe(rest_gate=False), [emg()], background=[everyday(1, 5)], backend="cpu")


def test_a_regression_is_exactly_still_at_rest_and_refuses_what_it_never_saw(backend):
    model = train("emg-proportional", [SimulatedEmg().record_forces(60)], backend=backend.name)

    def moving_share(label):
        decisions = decided(model, acted(("rest", 1), (label, 10)), Policy(dead_band=0), backend.name)
        return np.mean([any(decision.controls.values()) for decision in decisions[30:]])

    assert moving_share("rest") == 0
    assert moving_share("fist") > 0.95
    assert moving_share("pinch") < 0.1


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("pairs", lambda pairs: pairs + np.int32(9), "aren't there"),
        ("stretch", lambda stretch: stretch + np.int32(900), "outside the window"),
        ("covariances", lambda covariances: 0 * covariances, "implausible"),
        ("labels", lambda labels: labels + np.int32(1), "every class"),
        ("margins", lambda margins: margins[:, 1:], "don't fit each other"),
    ],
)
def test_an_unsafe_gate_is_refused(name, change, words):
    gate = grip().gate
    with pytest.raises(ModelError, match=words):
        Model(grip().blueprint, {**grip().learned, "rest_gate": {**gate, name: change(gate[name])}})


def test_a_real_wearer_can_type_and_walk(data):
    found = {name: new for name, (_, new) in intent.everyday(data / "emg_everyday", "p02", "cpu").items()}
    assert found["false starts an hour"] <= 100 and found["false starts an hour, with background"] <= 12
    assert min(found["% commanded"], found["% commanded, with background"]) >= 90
    assert found["% of activity stopped as a misfit"] == 0
