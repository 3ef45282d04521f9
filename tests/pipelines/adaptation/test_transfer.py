"""Models of EEG on other people and days. Each simulated person's electrodes have gains of their own."""

import dataclasses
import functools

import numpy as np
import pytest

from nervelane.pipelines import (
    NervelaneError,
    Recording,
    adapt,
    change_gestures,
    evaluate,
    learn,
    predict,
    train,
)
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.simulation.eeg import SimulatedEeg, record_flashes
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import gather
from tests.support.models import altered, labels_of, signal_of
from tests.support.selecting import CENTRED, gains_of, imaginer, selected


@functools.cache
def others():
    return train(CENTRED, [imaginer(1), imaginer(2)], backend="cpu")


def accuracy(model, recording):
    return evaluate(model, [recording], backend="cpu").balanced_accuracy


def test_each_recording_is_centred_on_its_own_rest(backend):
    data = gather(CENTRED, [imaginer(1), imaginer(2)], backend=backend.name)
    rows, is_rest = Fitter(data).features(), data.labels == data.signal.rest
    for run in (0, 1):
        np.testing.assert_allclose(rows[is_rest & (data.runs == run)].mean(axis=0), 0, atol=1e-3)


def test_a_file_for_each_class_keeps_the_classes_apart():
    whole = imaginer(1)
    files = [
        dataclasses.replace(whole, trials=tuple(t for t in whole.trials if t.label == c))
        for c in ("left", "right")
    ]
    assert accuracy(train(CENTRED, files, backend="cpu"), imaginer(1, day=1)) > 0.95


@pytest.mark.parametrize("labels", [True, False])
def test_other_peoples_model_is_adapted_to_a_new_person(backend, labels):
    found = adapt(others(), [imaginer(3)], labels=labels, backend=backend.name)
    model = from_bytes(to_bytes(found.model))
    assert found.is_better and accuracy(others(), imaginer(3, day=1)) < 0.7
    assert accuracy(model, imaginer(3, day=1)) > 0.85
    selections = evaluate(model, [imaginer(3, day=1)], backend="cpu").selections
    assert (selections.right, selections.wrong, selections.false_selections) == (6, 0, 0)
    assert adapt(model, [imaginer(3, day=1)], backend="cpu").new_accuracy > 0.85


def test_remembered_trials_that_mislead_get_no_say():
    names = {"left": "right", "right": "left", "rest": "rest"}
    mirrored = [
        altered(p, labels=[names[label] for label in labels_of(p)]) for p in (imaginer(3), imaginer(3, day=1))
    ]
    assert accuracy(adapt(others(), mirrored[:1], backend="cpu").model, mirrored[1]) > 0.85


def test_an_update_from_use_follows_the_signal_and_a_long_rest_stays_rest():
    head = SimulatedEeg(9)
    resting = [
        Recording.from_array(head.render("rest", 15_000) * gains_of(3), 250, channels=head.channels)
        for _ in "ab"
    ]
    found = learn(others(), resting[:1], backend="cpu")
    assert found.is_better and accuracy(found.model, imaginer(3, day=1)) > 0.85
    assert selected(list(predict(found.model, resting[1], backend="cpu"))) == []
    assert not learn(found.model, resting[:1], backend="cpu").is_better


def test_a_model_of_epochs_is_adapted(backend):
    def turned(seed, count):
        flashes = record_flashes(seed, count)
        other = altered(flashes, signal_of(flashes)[:, ::-1].copy(), labels=None)
        return dataclasses.replace(other, trials=flashes.trials)

    old = train("p300", [record_flashes(0, 60)], backend="cpu")
    for start in (old, old.shareable()):
        found = adapt(start, [turned(1, 100)], backend=backend.name)
        assert found.is_better and found.model.learned["weighing"]
    before, after = (evaluate(each, [turned(2, 60)], backend="cpu").auc for each in (old, found.model))
    assert after > max(before + 0.1, 0.85)
    with pytest.raises(NervelaneError, match="without labels"):
        adapt(old, [turned(1, 100)], labels=False, backend="cpu")


def _flat():
    return altered(imaginer(3), signal_of(imaginer(3)) * (np.array(imaginer(3).channels) != "C3"))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: adapt(others(), [_flat()]), "C3 is flat"),
        (lambda: learn(others(), [_flat()]), "C3 is flat"),
        (lambda: learn(others(), [dataclasses.replace(imaginer(3), samples=2500)]), "takes 30 s"),
        (
            lambda: adapt(others(), [dataclasses.replace(imaginer(3), trials=imaginer(3).trials[:2])]),
            "of right",
        ),
        (lambda: change_gestures(others(), drop=["left"]), "keeps its classes"),
    ],
)
def test_what_cant_be_learned_from_is_named(call, words):
    with pytest.raises(NervelaneError, match=words):
        call()
