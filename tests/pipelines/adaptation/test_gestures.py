"""Adding, redoing and dropping one gesture."""

import dataclasses

import pytest

from nervelane import pipelines as nl
from nervelane.pipelines.models.file import from_bytes, to_bytes
from tests.support.models import acted, commands_in, cued, emg, everyday, grip, jointed, taps


def commanded(model, *labels):
    signal = acted(*(step for label in labels for step in (("rest", 1), (label, 1.5))))
    return list(dict.fromkeys(commands_in(nl.Pipeline(model, backend="cpu").push(signal))))


def named(label, name):
    """Three repetitions of one movement, under another name."""
    whole = cued(*["rest", label] * 3)
    trials = tuple(each._replace(label=name) if each.label == label else each for each in whole.trials)
    return [dataclasses.replace(whole, trials=trials)]


def test_a_gesture_is_added_from_its_own_trials_and_all_else_stays(backend):
    old = nl.adapt(grip(), [], background=[everyday(1, 10)], backend="cpu").model
    result = nl.change_gestures(old, named("pinch", "pinch"), add="pinch", backend=backend.name)
    new = from_bytes(to_bytes(result.model))
    assert new.classes == (*old.classes, "pinch") and new.gate["background_s"] == old.gate["background_s"]
    assert (commanded(old, "pinch", "fist"), commanded(new, "pinch", "fist")) == (["fist"], ["pinch", "fist"])
    assert result.unfit is None and not result.neighbours[0]["is_too_near"] and result.warnings == []
    assert nl.evaluate(new, [emg(1)], backend="cpu").balanced_accuracy > 0.97
    with pytest.raises(nl.TrainingError, match="learned from all"):
        nl.evaluate(new, named("pinch", "pinch"), backend="cpu")


def test_a_gesture_that_is_too_near_names_its_neighbour_and_what_to_try():
    result = nl.change_gestures(grip(), named("extension", "lift"), add=["lift"], backend="cpu")
    (found,) = result.neighbours
    assert (found["nearest"], found["is_too_near"]) == ("extension", True) and "lift" in result.unfit
    # The simulated extensors lie under the fifth electrode.
    assert all(words in found["advice"] for words in ("under EMG5", "Redo lift", "drop extension"))
    (found,) = nl.change_gestures(grip(), named("fist 0%", "nod"), add=["nod"], backend="cpu").neighbours
    assert found["nearest"] == "rest" and "more firmly" in found["advice"]


def test_a_gesture_that_is_redone_or_dropped_is_forgotten():
    new = nl.change_gestures(
        grip(), named("point", "fist"), redo=["fist"], drop=["flexion"], backend="cpu"
    ).model
    assert new.classes == ("extension", "fist", "open", "rest")
    assert commanded(new, "fist", "flexion", "open") == ["open"] and commanded(new, "point") == ["fist"]


def test_a_brief_gesture_is_dropped_and_added_again():
    without = nl.change_gestures(taps(), drop=["tap"], backend="cpu").model
    again = nl.change_gestures(
        without, [cued(*["rest", "tap"] * 6, seconds=2)], add=["tap"], backend="cpu"
    ).model
    signal = acted(("rest", 2), ("tap", 2), ("rest", 1), ("snap", 2), ("rest", 1))
    assert [commands_in(nl.Pipeline(each, backend="cpu").push(signal)) for each in (without, again)] == [
        ["snap"],
        ["tap", "snap"],
    ]


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (grip, {}, "Name at least one"),
        (grip, {"add": ["fist"]}, "use --redo"),
        (grip, {"redo": ["pinch"]}, "no class pinch"),
        (grip, {"add": ["pinch"]}, "no label pinch"),
        (grip, {"redo": ["rest"]}, "no gestures"),
        (grip, {"drop": ["fist"]}, "needs no recording"),
        (grip, {"drop": ["fist", "open", "flexion", "extension"]}, "two classes"),
        (lambda: grip().shareable(), {"redo": ["fist"]}, "remembers nothing"),
        (jointed, {"add": ["pinch"]}, "make up its controls"),
    ],
)
def test_mistakes_are_named(model, options, words):
    with pytest.raises(nl.TrainingError, match=words):
        nl.change_gestures(model(), [emg(1)], **options, backend="cpu")
