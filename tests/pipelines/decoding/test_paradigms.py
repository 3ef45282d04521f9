import dataclasses
import functools

import numpy as np
import pytest

from nervelane.pipelines import (
    NervelaneError,
    Pipeline,
    Recording,
    cross_validate,
    evaluate,
    export_features,
    load_recipe,
    predict,
    train,
)
from nervelane.pipelines.decoding.rules.cued import Cued
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.eeg import SimulatedEeg, SimulatedFlicker, record_flashes
from nervelane.pipelines.simulation.emg import SimulatedEmg
from nervelane.pipelines.training.training_set import gather
from tests.support.kernels import chunks
from tests.support.models import altered, eeg, emg, labels_of, recipe, signal_of

flashes = functools.cache(record_flashes)


@functools.cache
def flicker(seed=0):
    return record(SimulatedFlicker(seed), 1)


@functools.cache
def speller():
    return train("p300", [flashes(0, 100)], backend="cpu")


def test_ssvep_needs_no_labels_and_no_stimulus(backend):
    blank = Recording.from_array(signal_of(eeg())[:2000], 250, channels=eeg().channels)
    model = train("ssvep", [blank], classes=["7 Hz", "15 Hz", "20 Hz"], backend=backend.name)
    assert model.describe()["fits"][0]["channels"] == ["Pz", "Oz"]
    assert evaluate(model, [flicker()], backend=backend.name).trial_accuracy == 1
    given = load_recipe(
        {
            **dict(load_recipe("ssvep")),
            "branches": [{"features": [{"stage": "fbcca", "frequencies_hz": [9, 11]}]}],
        }
    )
    assert train(given, [blank], backend=backend.name).classes == ("9 Hz", "11 Hz")
    (warning,) = train("ssvep", [blank], classes=["8Hz", "16Hz"], backend=backend.name).describe()["warnings"]
    assert "16 Hz is a harmonic of 8 Hz" in warning


def test_ssvep_finds_the_frequencies_of_codes_and_a_threshold_for_rest(backend):
    def coded(recording):
        codes = {"rest": "rest", "7 Hz": "c", "15 Hz": "a", "20 Hz": "b"}
        return altered(recording, labels=[codes[label] for label in labels_of(recording)])

    model = train("ssvep", [coded(record(SimulatedFlicker(0), 3))], backend=backend.name)
    assert model.describe()["fits"][0]["frequencies_hz"] == pytest.approx([15, 20, 7], abs=0.1)
    assert evaluate(model, [coded(flicker(1))], backend=backend.name).trial_accuracy == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: train("ssvep", [eeg()]), "show no flicker frequency"),
        (lambda: train("ssvep", [altered(eeg(), labels=None)]), "--classes 12Hz,15Hz"),
        (lambda: train("ssvep", [flicker()], classes=["12 Hz", "200 Hz"]), "all under 112.5 Hz"),
        (lambda: train("ssvep", [flicker()], classes=["12 Hz", "12.0Hz"]), "the same frequency"),
        (lambda: train("p300", [flashes(0, 100)], settle_s=1), "no effect on a recipe of epochs"),
        (lambda: predict(speller(), altered(eeg(), labels=None)), "decides on markers"),
    ],
)
def test_what_is_missing_is_named(call, words):
    with pytest.raises(NervelaneError, match=words):
        call()


@pytest.mark.parametrize("hop", [1, 4, 5])
def test_each_marker_belongs_to_the_one_window_that_starts_nearest(hop):
    gate = Cued()
    gate.duration = 1
    for sample in range(20, 40):
        gate.mark(sample, str(sample))
    found = [(event["sample"], first) for first in range(0, 60, hop) for event in gate.events(first, hop)]
    assert [sample for sample, _ in found] == list(range(20, 40))
    assert max(abs(sample - first) for sample, first in found) == hop // 2


def test_each_event_gets_one_decision_on_the_window_that_training_would_take(backend):
    played, pipeline = flashes(1, 30), Pipeline(speller(), backend=backend.name)
    for trial in played.trials:
        pipeline.mark(trial.start, trial.label)
    live = [
        decision for chunk in chunks(signal_of(played), (5, 1001, 1002)) for decision in pipeline.push(chunk)
    ]
    assert [decision.event for decision in live] == [
        {"marker": t.label, "sample": t.start} for t in played.trials
    ]
    assert live == list(predict(speller(), played, backend=backend.name))
    (hops,) = gather("p300", [played], backend="cpu").signal.hops
    assert [decision.sample for decision in live] == ((hops + 1) * 4 - 1).tolist()
    assert {decision.state for decision in live} <= {"active", "rejected"}


def test_an_event_on_a_bad_signal_is_told_and_commands_nothing():
    played = flashes(1, 30)
    broken = altered(
        played, np.where(np.arange(played.samples)[:, None] > 1500, 0, signal_of(played)), labels=None
    )
    last = list(predict(speller(), dataclasses.replace(broken, trials=played.trials), backend="cpu"))[-1]
    assert (last.state, last.label, last.event["sample"]) == ("bad_signal", "rest", played.trials[-1].start)


def test_xdawn_is_pyriemanns(backend):
    from pyriemann.estimation import XdawnCovariances
    from pyriemann.tangentspace import TangentSpace

    stages = {
        "window_ms": 600,
        "hop_ms": 4,
        "epochs": True,
        "signal": [],
        "features": [{"stage": "xdawn", "filters": 2, "ridge": 1e-6}],
    }
    played = flashes(0, 40)
    found = export_features(recipe(**stages), [played], backend=backend.name)
    epochs = np.array(
        [signal_of(played)[trial.start : trial.start + 150].T for trial in played.trials], float
    )
    epochs -= epochs.mean(axis=2, keepdims=True)
    expected = TangentSpace().fit_transform(XdawnCovariances(2).fit_transform(epochs, found.labels))
    # The order, the signs and the sizes of the filters are free, and only turn the tangent space.
    np.testing.assert_allclose(found.features @ found.features.T, expected @ expected.T, atol=0.02)


def test_epochs_are_cross_validated_without_their_neighbours():
    score = cross_validate("p300", [flashes(0, 100)], by="trial", folds=2, backend="cpu")
    assert (score.trials, score.false_activations_per_minute) == (100, None)
    assert score.auc > 0.6


@functools.cache
def hybrid(seed):
    """Only the EEG tells left from right, and only the EMG tells whether the hand is closed."""
    head, arm = SimulatedEeg(seed), SimulatedEmg(seed)
    tasks = [(side, grip) for _ in range(3) for side in ("left", "right") for grip in ("rest", "fist")]
    parts = [
        np.hstack([np.repeat(head.render(side, 750), 4, axis=0), arm.render(grip, 3000)])
        for side, grip in tasks
    ]
    labels = np.repeat([f"{side} {grip}" for side, grip in tasks], 3000)
    return Recording.from_array(np.vstack(parts), 1000, labels=labels, channels=head.channels + arm.channels)


BRANCHES = [
    {
        "channels": ["C?", "fz"],
        "resample_hz": 128,
        "signal": [{"stage": "filter", "highpass_hz": 8, "lowpass_hz": 14}],
        "features": [{"stage": "tangent_space"}],
    },
    {
        "channels": ["EMG*"],
        "window_ms": 200,
        "signal": [{"stage": "filter", "highpass_hz": 20}],
        "features": [{"stage": "hudgins", "log": True}],
    },
]


def test_eeg_and_emg_of_one_stream_feed_one_model(backend):
    both = recipe(window_ms=1000, hop_ms=100, signal=[], features=[], branches=BRANCHES)
    model = from_bytes(to_bytes(train(both, [hybrid(0)], backend=backend.name)))
    assert model.describe()["features"] == 6 * 7 // 2 + 8 * 4
    assert evaluate(model, [hybrid(1)], backend=backend.name).balanced_accuracy > 0.9
    signal, pipeline = signal_of(hybrid(1))[:4000], Pipeline(model, backend=backend.name)
    live = [decision for chunk in chunks(signal, (1, 999, 2500)) for decision in pipeline.push(chunk)]
    assert live == list(predict(model, altered(hybrid(1), signal, labels=None), backend=backend.name))
    # The resampler's 8 samples at 130 Hz, and the band-pass.
    assert model.describe()["delay_budget_ms"]["filters"] > 8 / 130 * 1000 + 50


@pytest.mark.parametrize(
    ("branch", "words"),
    [
        ({"channels": ["C3"]}, "no channel C3 among EMG1"),
        ({"resample_hz": 2000}, "above the signal's rate"),
        ({"resample_hz": 40}, "must be over 16"),
        ({"window_ms": 300}, "within the recipe's"),
        ({"resample_hz": 200, "signal": [{"stage": "filter", "lowpass_hz": 150}]}, "half the rate of 200 Hz"),
    ],
)
def test_a_branch_that_doesnt_fit_is_refused(branch, words):
    with pytest.raises(NervelaneError, match=f"branches.0.*{words}"):
        train(recipe(branches=[{"features": [{"stage": "hudgins"}], **branch}]), [emg()], backend="cpu")
