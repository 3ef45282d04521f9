"""Scores that don't flatter, and the rule on what may go live."""

import numpy as np
import pytest

from nervelane import pipelines as nl
from nervelane.pipelines.evaluation.fitness import judge
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.simulation.emg import SimulatedEmg
from tests.support.models import altered, emg, grip, labels_of, recipe, save_npz, signal_of

CPU = {"backend": "cpu"}


def test_evaluation_leaves_out_what_was_learned_under_any_name_and_channel_order(tmp_path):
    file = save_npz(tmp_path / "arm.npz", emg())
    model = from_bytes(to_bytes(nl.train(recipe(), [nl.read_recording(file, reps="0")], settle_s=1, **CPU)))
    copy = altered(emg(), signal_of(emg())[:, ::-1], channels=emg().channels[::-1], name="copy")
    found = nl.evaluate(model.shareable(), [copy], **CPU)
    assert (found.trials, found.windows) == (16 - 5, 11 * 37)
    assert found.notes == [f"Left out: {5 * 37} of the {16 * 37} windows, since the model learned from them."]
    every = nl.evaluate(model, [copy], include_learned=True, **CPU)
    assert every.trials == 16 and "flatter" in every.notes[0]
    assert nl.evaluate(model, [emg(1, 1)], **CPU).notes == []


def test_a_regression_leaves_it_out_too():
    arm = SimulatedEmg(0).record_forces(20)
    targets = dict(zip(arm.targets, arm.read_targets(0, 12_000).T, strict=True))
    start = nl.Recording.from_array(signal_of(arm)[:12_000], 1000, channels=arm.channels, targets=targets)
    model = nl.train(recipe(classifiers=[], regressors=[{"stage": "ridge"}]), [start], **CPU)
    assert nl.evaluate(model, [arm], **CPU).windows == (8000 - 200) // 50 + 1


def test_with_nothing_left_it_refuses_and_an_adapted_model_knows_both_days():
    adapted = nl.adapt(grip(), [emg(1, 1)], **CPU).model
    for model, recording in ((grip(), emg()), (adapted, emg()), (adapted, emg(1, 1))):
        with pytest.raises(nl.TrainingError, match="learned from all of"):
            nl.evaluate(model, [recording], **CPU)


def test_a_model_that_does_not_know_what_it_learned_from_says_so():
    model = nl.Model(grip().blueprint, grip().learned | {"provenance": {}})
    for each in (model, nl.adapt(model, [emg(1, 1)], **CPU).model):
        assert "doesn't know" in nl.evaluate(each, [emg(2, 1)], **CPU).notes[0]


@pytest.mark.parametrize("between", [[], ["rest"]])
def test_meaningless_cues_in_blocks_are_not_above_chance_on_a_signal_that_drifts(between):
    cues = [cue for name in "abcd" for _ in range(5) for cue in (*between, name)]
    gains = np.exp(np.linspace(0, 1, 500 * len(cues))[:, None] * [1, -1, 0.5, -0.5])
    signal = gains * np.random.default_rng(0).normal(size=gains.shape)
    labels = np.repeat([[cue] * 9 + [""] for cue in cues], 50)
    recording = nl.Recording.from_array(signal, 500, labels=labels)
    found = nl.cross_validate(recipe(), [recording], **CPU)
    assert found.balanced_accuracy > 2 * found.chance, "the drift must flatter"
    assert found.p_value > 0.05 and "Mix the order" in found.notes[0]


def test_real_gestures_are_above_chance_in_blocks_and_in_turn():
    cues = [cue for name in ("fist", "open") for _ in range(6) for cue in ("rest", name)]
    arm = SimulatedEmg(4)
    blocks = altered(emg(), np.vstack([arm.render(cue, 800) for cue in cues]), labels=np.repeat(cues, 800))
    found = [nl.cross_validate(recipe(), [each], **CPU) for each in (blocks, emg())]
    assert [(each.p_value < 0.05, len(each.notes), each.unfit) for each in found] == [
        (True, 1, None),
        (True, 0, None),
    ]


@pytest.mark.parametrize(
    ("confusion", "failed"),
    [
        ([[90, 5, 5], [5, 80, 15], [5, 15, 80]], ""),
        ([[100, 0, 0], [0, 100, 0], [70, 0, 30]], "c"),
        ([[100, 0, 0], [0, 55, 45], [0, 45, 55]], "bc"),
        ([[60, 20, 20], [20, 60, 20], [20, 20, 60]], "abc"),
        ([[100, 0, 0], [0, 100, 0], [0, 0, 0]], ""),
    ],
)
def test_the_rule_names_a_weak_class_a_pair_that_is_alike_and_a_poor_whole(confusion, failed):
    found = judge("abc", np.array(confusion))
    assert found.failed_classes == list(failed) and (found.unfit is None) == (not failed)
    assert all(f"{name} (" in found.unfit for name in failed)


def wearer(does, repetitions=1):
    """The cues of `emg`, with what the wearer does at each."""
    cued, arm = emg(0, repetitions), SimulatedEmg(5)
    return altered(cued, np.vstack([arm.render(does(trial.label), 2000) for trial in cued.trials]))


WORTHLESS = {
    "only rests": (lambda cue: "rest", {"fist", "open", "flexion", "extension"}),
    "skips one": (lambda cue: "rest" if cue == "open" else cue, {"open"}),
    "makes two alike": (lambda cue: "fist" if cue == "open" else cue, {"open", "fist"}),
}


@pytest.mark.parametrize("case", WORTHLESS)
def test_a_worthless_calibration_is_unfit_and_is_not_adapted_to(case):
    does, suspects = WORTHLESS[case]
    found = nl.cross_validate(recipe(), [wearer(does, 2)], **CPU)
    assert suspects & set(found.failed_classes) and set(found.failed_classes) <= suspects | {"rest"}
    with pytest.raises(nl.TrainingError, match=f"must not go live.*({'|'.join(suspects)})"):
        nl.adapt(grip(), [wearer(does)], **CPU)


def test_gestures_that_come_late_are_not_adapted_to():
    late = altered(emg(1, 1), labels=np.roll(labels_of(emg(1, 1)), -2000))
    with pytest.raises(nl.TrainingError, match="must not go live"):
        nl.adapt(grip(), [late], **CPU)


@pytest.mark.parametrize("ring", [("fist", "open"), ("flexion", "extension"), ("fist", "open", "flexion")])
def test_gestures_that_trade_places_are_named_and_never_better(ring):
    made = dict(zip(ring, ring[1:] + ring[:1], strict=True))
    mixed = wearer(lambda cue: made.get(cue, cue))
    for places in (0, 2):
        found = nl.adapt(grip(), [altered(mixed, np.roll(signal_of(mixed), places, axis=1))], **CPU)
        assert len(found.mixed_up) >= 2 and not found.is_better and "mixed up" in found.warnings[0]


@pytest.mark.slow
def test_real_calibrations_pass(data):
    """p45744 decodes worst of all, and lets one gesture go early."""
    for person in ("p45744", "p75489"):
        first, second = (data / f"emg_myo/{person}_session{number}.npz" for number in (1, 2))
        model = nl.train("emg", [nl.read_recording(first, reps="0-2")], settle_s=1, **CPU)
        assert nl.adapt(model, [nl.read_recording(second, reps="0")], settle_s=1, **CPU).mixed_up == []
