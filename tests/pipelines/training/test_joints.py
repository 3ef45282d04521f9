"""Several joints from cues alone, a grip's force beside its class, and targets that cues give."""

import dataclasses
import functools

import numpy as np
import pytest

from nervelane import pipelines as nl
from nervelane.pipelines.evaluation.joints import joint_scores
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.training.combinations import with_combinations
from nervelane.pipelines.training.targets import with_cued_targets
from nervelane.pipelines.training.training_set import gather
from tests.support.models import JOINTS, acted, cued, emg, held, jointed, recipe

PAIRS = ["flexion+fist", "flexion+open", "extension+fist", "extension+open"]


def controls(model, signal, policy=None, backend="cpu"):
    """The mean of each over the last half second."""
    decisions = nl.Pipeline(model, policy, backend=backend).push(signal)[-10:]
    return {name: np.mean([each.controls[name] for each in decisions]) for name in decisions[0].controls}


def test_each_joint_is_a_velocity_that_its_first_movement_drives_up(backend):
    model = from_bytes(to_bytes(jointed()))
    assert model.classes == ("rest", "flexion", "extension", "fist", "open", *PAIRS)
    for label, signs in {
        "rest": [0, 0],
        "extension": [-1, 0],
        "fist": [0, 1],
        "flexion+open": [1, -1],
    }.items():
        found = controls(model, acted(("rest", 1), (label, 1)), backend=backend.name)
        assert np.sign([found["wrist"], found["hand"]]).tolist() == signs, label


def test_a_joints_speed_follows_its_own_effort():
    weak, strong = (controls(jointed(), acted(("rest", 1), ("fist", 1, own)))["hand"] for own in (0.6, 1.2))
    assert 0 < 1.8 * weak < strong
    both = [a * held("flexion") + b * held("open")[::-1] for a, b in ((1.1, 0.7), (0.7, 1.1))]
    first, second = (controls(jointed(), each, nl.Policy(await_rest=False, check_fit=False)) for each in both)
    assert first["wrist"] > 1.3 * second["wrist"] > 0 > 1.3 * first["hand"] > second["hand"]


def test_combinations_that_were_never_taught_are_scored_in_any_spelling():
    score = nl.evaluate(jointed(), [cued("rest", "open + flexion", "fist+extension", "fist")], backend="cpu")
    assert sorted(score.class_accuracy) == ["extension+fist", "fist", "flexion+open", "rest"]
    assert score.balanced_accuracy > 0.8 and score.joints["wrist"]["crosstalk"] < 0.3


def test_crosstalk_counts_a_joint_that_moves_while_only_another_should():
    classes, joints = ["rest", "a", "b", "c", "a+c"], {"one": ["a", "b"], "two": ["c"]}
    confusion = np.array([[9, 0, 0, 1, 0], [0, 7, 1, 0, 2], [0] * 5, [0, 0, 0, 10, 0], [0, 0, 0, 5, 5]])
    assert joint_scores(joints, classes, confusion) == {
        "one": {"accuracy": 34 / 40, "crosstalk": 0},
        "two": {"accuracy": 37 / 40, "crosstalk": 2 / 10},
    }


def test_combinations_are_made_up_without_a_sample_of_what_is_held_out():
    data = gather(jointed().recipe, [emg()], backend="cpu", with_controls=True)
    among = data.clear_of(data.repetitions == 1)
    for _, trial in data.origins:
        if trial.repetition == 1:
            data.signal.segments[0][trial.start : trial.stop] = np.nan
    grown, _ = with_combinations(data, data.signal, among)
    assert len(grown.signal.segments) == 1 + len(PAIRS) and np.isfinite(grown.signal.segments[1:]).all()


def test_a_model_of_joints_is_recalibrated_on_its_single_movements():
    turned = cued(
        *(step for name in ("fist", "open", "flexion", "extension") for step in ("rest", name)), turn=3
    )
    result = nl.adapt(jointed(), [turned], backend="cpu")
    assert (round(result.rotation), result.is_better, result.warnings) == (3, True, [])
    found = controls(result.model, np.roll(acted(("rest", 1), ("flexion+open", 1)), 3, axis=1))
    assert found["wrist"] > 0 > found["hand"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "Name the joints"),
        ({"joints": {"wrist": ["flexion", "twist"]}}, "no label twist"),
        ({"joints": {"a": ["fist"], "b": ["fist"]}}, "only one joint"),
        ({"joints": {"a": ["fist", "open", "flexion"]}}, "at most 2"),
        ({"joints": {"a": ["rest"]}}, "can drive no joint"),
        ({"joints": JOINTS, "combinations": ["fist+open"]}, "different joints"),
        ({"joints": JOINTS, "classes": ["fist"]}, "Leave --classes out"),
    ],
)
def test_mistakes_are_named(options, words):
    with pytest.raises(nl.NervelaneError, match=words):
        nl.train("emg-joints", [emg()], **options, backend="cpu")


@functools.cache
def gripping(seed):
    """Two grips at several efforts. At the same effort, fist gives 40 N and open gives 10."""
    steps = [(name, 1, own) for own in (0.5, 1.3, 0.9) for name in ("rest", "fist", "rest", "open")]
    force = np.repeat([own * {"rest": 0, "fist": 40, "open": 10}[name] for name, _, own in steps], 1000)
    labels = np.repeat([name for name, _, _ in steps], 1000)
    return nl.Recording.from_array(acted(*steps, seed=seed), 1000, labels=labels, targets={"force": force})


def test_one_model_gives_a_grips_class_and_its_force(backend):
    model = from_bytes(to_bytes(nl.train(recipe(speed={}, forces=True), [gripping(0)], backend=backend.name)))
    score = nl.evaluate(model, [gripping(1)], backend=backend.name)
    assert score.balanced_accuracy > 0.95 and score.controls["force"]["r2"] > 0.85
    raw, signal = nl.Policy(dead_band=0), acted(("rest", 1), ("fist", 1.5))
    assert controls(model, signal, raw, backend.name)["force"] == pytest.approx(40, abs=8)
    assert controls(model, acted(("rest", 1), ("open", 1.5)), raw)["force"] == pytest.approx(10, abs=3)
    assert controls(model, acted(("rest", 1))) == {"speed": 0, "force": 0}
    louder = dataclasses.replace(gripping(1), read=lambda *span: 3 * gripping(1).read(*span))
    adapted = nl.adapt(model, [louder], backend=backend.name).model
    assert controls(adapted, 3 * signal, raw)["force"] == pytest.approx(40, abs=10)


def test_labels_such_as_grip_40_percent_are_targets():
    labels = ["rest", "grip 40%", "", "wrist 100 %", "everyday activity"]
    recording = with_cued_targets(nl.Recording.from_array(np.zeros((5, 1)), 100, labels=labels))
    assert recording.targets == ("grip", "wrist")
    np.testing.assert_array_equal(
        recording.read_targets(0, 5), [[0, 0], [0.4, 0], [np.nan] * 2, [0, 1], [np.nan] * 2]
    )


def test_a_regression_learns_from_a_target_that_was_followed_and_adapts_to_a_turned_band():
    labels = ["rest", "fist 100%", "fist 50%", "rest", "fist 25%", "fist 75%"] * 2
    small = recipe(classifiers=[], regressors=[{"stage": "ridge"}], features=[{"stage": "hudgins"}])
    model = nl.train(small, [cued(*labels, "everyday activity")], backend="cpu")
    assert model.describe()["controls"] == {"fist": {"kind": "velocity", "range": [0, 1]}}
    result = nl.adapt(model, [cued(*labels, turn=3, seed=1)], backend="cpu")
    assert result.measure == "r2" and result.old_accuracy < 0.8 < result.new_accuracy and result.is_better
    assert nl.evaluate(result.model, [cued(*labels, turn=3, seed=2)], backend="cpu").r2 > 0.8
    assert result.model.controls == model.controls and not model.shareable().learned["examples"]
    with pytest.raises(nl.TrainingError, match="never changes"):
        nl.adapt(model, [cued("fist 50%")], backend="cpu")
    with pytest.raises(nl.TrainingError, match="without labels"):
        nl.adapt(model, [cued(*labels)], labels=False, backend="cpu")
