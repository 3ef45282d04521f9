"""Learning from use, and from feedback."""

import numpy as np
import pytest

from nervelane import pipelines as nl
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.models.model import Model
from tests.support.models import CHANNELS, acted, commands_in, grip, signal_of, taps

GESTURES = ["fist", "open", "flexion", "extension"]


def used(*labels, turn=0.0, seed=5, change=lambda signal: signal):
    """Each after rest, without labels. The band is turned by a part of a place."""
    signal = acted(
        *(step for label in labels for step in (("rest", 1.2), (label, 1.5))), ("rest", 0.5), seed=seed
    )
    signal = signal - signal.mean(axis=0)
    signal = (1 - turn) * signal + turn * np.roll(signal, 1, axis=1)
    return nl.Recording.from_array(change(signal), 1000, channels=CHANNELS)


def commanded(model, recording):
    return list(dict.fromkeys(commands_in(nl.Pipeline(model, backend="cpu").push(signal_of(recording)))))


def test_a_model_follows_a_band_that_creeps_and_never_changes_what_it_trusts(backend):
    model = grip()
    for seed, turn in enumerate((0.15, 0.3, 0.45, 0.6)):
        result = nl.learn(model, [used(*GESTURES, turn=turn, seed=seed)], backend=backend.name)
        assert result.is_better and result.old_model_id == model.id
        model = from_bytes(to_bytes(result.model))
    assert len(commanded(grip(), used(*GESTURES, turn=0.6))) <= 1
    assert commanded(model, used(*GESTURES, turn=0.6)) == commanded(model, used(*GESTURES)) == GESTURES
    assert model.describe()["updates_from_use"] == 4 and not model.shareable().learned["use"]
    assert all(
        np.array_equal(own, model.learned["memory"][name]) for name, own in grip().learned["memory"].items()
    )
    with pytest.raises(nl.ModelError, match="use is not valid"):
        Model(
            model.blueprint,
            model.learned | {"use": model.learned["use"] | {"windows": 99 + model.learned["use"]["windows"]}},
        )


def like_fist(signal, apart=0.4):
    """Makes the last movement, a fist, with other muscles."""
    signal[-2000:-500] *= np.exp(apart * np.array([1, 1, 0, -1, -1, -1, 0, 1]))
    return signal


@pytest.mark.parametrize("gestures", [GESTURES, GESTURES[1:]], ids=["beside its gesture", "in its place"])
def test_an_untaught_movement_that_is_like_a_gesture_is_not_learned(gestures):
    model, later = grip(), used("open", "fist", "fist", seed=9, change=like_fist)
    for seed in range(2):
        result = nl.learn(model, [used(*gestures, "fist", seed=seed, change=like_fist)], backend="cpu")
        model = result.model
        assert result.is_better and bool(result.class_windows["fist"]) == ("fist" in gestures)
    assert commanded(model, used("fist", seed=9, change=like_fist)) == []
    assert commanded(model, later) == ["open", "fist"]


def test_a_refused_movement_stays_refused_as_its_gesture_comes_nearer_until_the_wearer_means_it():
    untaught = used("fist", seed=9, change=like_fist)
    model = nl.learn(grip(), [used(*GESTURES, "fist", change=like_fist)], backend="cpu").model
    for seed in range(3):
        nearer = used(*GESTURES[::-1], seed=seed, change=lambda signal: like_fist(signal, 0.15))
        model = from_bytes(to_bytes(nl.learn(model, [nearer], backend="cpu").model))
    model = nl.adapt(model, [], background=[used("point")], backend="cpu").model
    assert commanded(model, untaught) == [] and commanded(model, used("fist")) == ["fist"]
    assert commanded(nl.learn(model, [untaught], meant="fist", backend="cpu").model, untaught) == ["fist"]


def noisy(signal):
    signal[:, 2] += np.random.default_rng(0).normal(0, 12, len(signal))
    return signal


@pytest.mark.parametrize(
    ("recording", "words"),
    [
        (lambda: used("rest", "rest"), "0 of the 4"),
        (lambda: used("fist", "fist", "fist"), "1 of the 4"),
        (lambda: used("everyday activity", "pinch", "everyday activity", "point"), "too few"),
        (lambda: used(*GESTURES, change=noisy), "EMG3 seems loose"),
        (
            lambda: used(*GESTURES, change=lambda signal: signal * [1, 1, 0.3, 1, 1, 1, 1, 1]),
            "teaches nothing",
        ),
        (lambda: used(*GESTURES, change=lambda signal: 4 * signal), "teaches nothing"),
    ],
)
def test_what_would_mislead_it_teaches_nothing(recording, words):
    with pytest.raises(nl.TrainingError, match=words):
        nl.learn(grip(), [recording()], backend="cpu")


def test_a_movement_that_was_meant_as_a_gesture_becomes_it():
    result = nl.learn(grip(), [used("open", "pinch")], meant="fist", backend="cpu")
    assert result.is_better and [name for name, count in result.class_windows.items() if count] == ["fist"]
    later = used("pinch", "open", seed=8)
    assert (commanded(grip(), later), commanded(result.model, later)) == (["open"], ["fist", "open"])


def test_feedback_is_taken_from_a_wearer_who_has_hardly_rested():
    signal = acted(("rest", 1.2), ("pinch", 9), ("rest", 0.4))
    recording = nl.Recording.from_array(signal, 1000, channels=CHANNELS)
    assert nl.learn(grip(), [recording], meant="fist", backend="cpu").class_windows["fist"] > 0


def test_feedback_that_goes_against_the_calibration_fails_the_check_before_it_does_harm():
    model = grip()
    for seed in range(4):
        result = nl.learn(model, [used("open", seed=seed)], meant="fist", backend="cpu")
        model = result.model if result.is_better else model
    assert not result.is_better and "harm open" in result.warnings[0]
    assert "open" in commanded(model, used("open", seed=8))


def test_a_wrong_command_that_is_no_other_gesture_becomes_background():
    result = nl.learn(grip(), [used("fist", turn=0.2)], wrong=True, backend="cpu")
    assert result.model.gate["background_s"] > 0.5 and "no command" in result.comparison


def test_mistakes_are_named():
    for model, options, words in (
        (grip(), {"meant": "wave"}, 'no class "wave"'),
        (grip(), {"wrong": True}, "No movement"),
        (grip().shareable(), {}, "remembers nothing"),
        (taps(), {}, "held gestures"),
    ):
        with pytest.raises(nl.TrainingError, match=words):
            nl.learn(model, [used("rest")], **options, backend="cpu")
