import dataclasses
import functools
import json

import numpy as np
import pytest

from nervelane.pipelines import (
    Model,
    ModelError,
    Pipeline,
    Recording,
    TrainingError,
    adapt,
    evaluate,
    export_features,
    read_recording,
    train,
)
from nervelane.pipelines.adaptation import comparison
from nervelane.pipelines.adaptation.alignment import Turn, _best_turn
from nervelane.pipelines.adaptation.retraining import Retrainer
from nervelane.pipelines.decoding.drift import Drift
from nervelane.pipelines.models import memory
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.training.training_set import gather_for
from tests.support.models import (
    CHANNELS,
    altered,
    eeg,
    emg,
    grip,
    held,
    imagery,
    labels_of,
    recipe,
    signal_of,
)

GAINS = np.array([1.5, 0.7, 1, 1.3, 0.8, 1.2, 0.6, 1], np.float32)


def next_day(seed, places=3, flipped=False, repetitions=1, **changes):
    """Channel c of the first day is channel `places + c`, or `places - c`, and the contacts differ."""
    recording = emg(seed, repetitions)
    signal = np.empty_like(signal_of(recording))
    signal[:, (places + (-1 if flipped else 1) * np.arange(8)) % 8] = signal_of(recording)
    return altered(recording, signal * GAINS, **changes)


def accuracy(model, recording):
    return evaluate(model, [recording], settle_s=0.2, backend="cpu").balanced_accuracy


@functools.cache
def adapted():
    return adapt(grip(), [next_day(1)], backend="cpu")


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize(("places", "flipped"), [(3, False), (-2, True)])
def test_a_moved_armband_is_found_and_decoded(backend, labels, places, flipped):
    result = adapt(grip(), [next_day(1, places, flipped)], labels=labels, backend=backend.name)
    assert (round(result.rotation), result.flipped, result.is_better) == (places, flipped, True)
    later = next_day(2, places, flipped)
    before, after = accuracy(grip(), later), accuracy(result.model, later)
    assert before < 0.7 and after > 0.97
    assert (result.old_accuracy, result.new_accuracy) == pytest.approx((before, after), abs=0.15)
    assert ("no true accuracies" in result.comparison) != labels
    json.dumps(result.describe())


@pytest.mark.parametrize("labels", [True, False])
def test_where_nothing_has_changed_the_new_model_is_not_called_better(labels):
    result = adapt(grip(), [emg(1, 1)], labels=labels, settle_s=0.2, backend="cpu")
    assert (abs(result.rotation) < 0.5, result.flipped, result.is_better) == (True, False, False)
    assert accuracy(result.model, emg(2, 1)) > 0.97


def test_without_labels_neither_labels_nor_repetitions_count():
    true = next_day(1)
    lies = tuple(trial._replace(label="open", repetition=7, stop=trial.stop - 900) for trial in true.trials)
    variants = (true, next_day(1, labels=None), dataclasses.replace(true, trials=lies))
    models = {adapt(grip(), [each], labels=False, settle_s=0.5, backend="cpu").model.id for each in variants}
    assert len(models) == 1


@pytest.mark.parametrize("made", [["rest"], ["fist"], ["rest", "open"] * 3])
def test_without_labels_rest_or_one_gesture_is_declined(made):
    signal = np.concatenate([held(name) for name in made]) * GAINS
    with pytest.raises(TrainingError, match="only rest, a single gesture"):
        adapt(grip(), [Recording.from_array(signal, 1000, channels=CHANNELS)], labels=False, backend="cpu")


def test_without_labels_a_gesture_that_was_not_made_gets_no_windows():
    def without_open(places):
        signal = signal_of(next_day(1, places))[labels_of(emg(1, 1)) != "open"]
        return adapt(grip(), [altered(emg(), signal, labels=None)], labels=False, backend="cpu")

    result = without_open(0)
    assert (result.class_windows["open"], result.is_better) == (0, False)
    assert accuracy(result.model, next_day(2, 0)) > 0.9
    with pytest.raises(TrainingError, match="too few"):  # The other three also fit a flipped armband.
        without_open(3)


def test_a_class_that_was_not_repeated_is_remembered_and_moved_too():
    names = labels_of(emg(1, 1))
    partial = next_day(1, labels=np.where(names == "open", "wave", names))
    result = adapt(grip(), [partial], backend="cpu")
    assert not result.is_better and result.class_windows["open"] == 0
    assert "open" in result.warnings[0] and "wave" in result.warnings[1]
    assert accuracy(result.model, next_day(2)) > 0.95


def test_an_adapted_model_adapts_again_and_stays_small(monkeypatch):
    monkeypatch.setattr(memory, "_MOST_PER_CLASS", 6)
    result = adapt(from_bytes(to_bytes(adapted().model)), [next_day(3, 5)], backend="cpu")
    assert round(result.rotation) == 2
    assert accuracy(result.model, next_day(2, 5)) > 0.97
    assert np.bincount(result.model.learned["memory"]["labels"]).tolist() == [6] * 5


def test_the_comparison_shares_no_sample_with_what_its_fit_learns():
    model, seen = grip(), {}
    for repetitions in (1, 2):
        retrainer = Retrainer(model, gather_for(model.blueprint, "", [emg(1, repetitions)], 0, 0, "cpu"))
        fit, predict = retrainer.fit, retrainer.predict
        retrainer.fit = lambda labels, guards, f=fit: f(
            seen.update(learned=labels >= 0) or labels, guards=guards
        )
        retrainer.predict = lambda learned, among, f=predict: f(learned, seen.update(scored=among) or among)
        scores = comparison.compare(retrainer, retrainer.data.labels)
        (hops,) = retrainer.data.signal.hops
        apart = np.abs(hops[seen["learned"]][:, None] - hops[seen["scored"]]).min()
        assert (apart * 50 >= 200, scores.whole_trials) == (True, repetitions == 2)


def test_branches_trees_the_gate_and_the_limits_follow_the_armband(backend):
    plan = recipe(
        branches=[
            {"signal": [{"stage": "filter", "lowpass_hz": 120}], "features": [{"stage": "tangent_space"}]}
        ],
        classifiers=[{"stage": "lda"}, {"stage": "extra_trees", "trees": 5}],
        rest_gate={"rounds": [4]},
        speed={},
    )
    model = train(plan, [emg(0)], backend="cpu")
    louder = [altered(each, signal_of(each) * 6) for each in (next_day(1), next_day(2))]
    new = adapt(model, louder[:1], backend=backend.name).model
    states = [{d.state for d in Pipeline(m, backend="cpu").push(signal_of(louder[1]))} for m in (model, new)]
    assert ["bad_signal" in each for each in states] == [True, False]
    score = evaluate(new, louder[1:], settle_s=0.5, backend="cpu")
    assert score.balanced_accuracy > 0.9 and score.missed_gestures == 0


def test_eeg_keeps_its_cleaning_and_needs_labels():
    model = imagery()
    result = adapt(model, [eeg(1)], backend="cpu")
    assert (result.rotation, result.flipped) == (0, False)
    assert np.array_equal(result.model.learned["signal.2"]["unmixing"], model.learned["signal.2"]["unmixing"])
    assert accuracy(result.model, eeg(2)) > accuracy(model, eeg(2)) - 0.05
    with pytest.raises(TrainingError, match="with labels"):
        adapt(model, [eeg(1)], labels=False, backend="cpu")


def test_what_cannot_be_adapted_says_why():
    day, model = emg(1, 1), grip()
    dead = altered(day, signal_of(day) * (np.arange(8) != 2))
    short = Recording.from_array(held("fist")[:260], 1000, labels=["fist"] * 260, channels=CHANNELS)
    cases = [
        (export_features(model, [day], backend="cpu").front, day, True, "imported model"),
        (Model(model.blueprint, model.learned | {"memory": {}}), day, True, "remembers nothing"),
        (model, altered(day, labels=None), True, "--no-labels"),
        (model, altered(day, labels=["wave"] * day.samples), True, "no whole window"),
        (model, short, True, "too short"),
        (model, dead, False, "EMG3 is flat"),
        (model, altered(day, 0 * signal_of(day)), True, "Most channels are flat"),
    ]
    for old, recording, labels, why in cases:
        with pytest.raises(TrainingError, match=why):
            adapt(old, [recording], labels=labels, backend="cpu")
    assert "EMG3 is flat" in adapt(model, [dead], backend="cpu").warnings[0]
    assert "Check its unit" in adapt(model, [altered(day, 1000 * signal_of(day))], backend="cpu").warnings[0]


def test_snippets_are_the_filtered_signal_of_their_class():
    from scipy.signal import sosfilt

    raw, names, kept = signal_of(emg(0)), labels_of(emg(0)), grip().learned["memory"]
    filtered = sosfilt(grip().learned["signal.0"]["sos"], raw - raw[0], axis=0)
    for steps, scales, label in zip(kept["signal"], kept["scales"], kept["labels"], strict=True):
        stop = 1 + np.abs(filtered - steps[-1] * scales).max(axis=1).argmin()
        assert np.allclose(filtered[stop - len(steps) : stop], steps * scales, atol=0.05)
        assert names[stop - 1] == grip().classes[label]


@pytest.mark.parametrize("name", ["labels", "windows", "spread"])
@pytest.mark.parametrize("factor", [0, -1])
def test_a_damaged_memory_is_refused(name, factor):
    kept = grip().learned["memory"]
    with pytest.raises(ModelError, match="memory"):
        Model(grip().blueprint, grip().learned | {"memory": kept | {name: kept[name] * factor}})


def test_a_turn_by_part_of_a_place_blends_neighbours():
    assert (Turn(1.25).blend(4) @ [8, 0, 0, 0]).tolist() == [0, 6, 2, 0]
    assert (Turn(1.0, True).blend(4) @ [1, 2, 3, 4]).tolist() == [2, 1, 4, 3]


def test_drift_tells_a_moved_armband_and_is_gone_after_adapting():
    def drift(model, recording, seconds=32):
        pipeline, meter = Pipeline(model, backend="cpu"), Drift()
        for chunk in signal_of(recording)[: 1000 * seconds].reshape(-1, 250, 8):
            meter.look(pipeline, pipeline.push(chunk)[-1])
        return meter.describe()

    moved = next_day(2, repetitions=2)
    assert drift(grip(), moved, seconds=4) == {"score": None, "due": False}
    found = [drift(grip(), emg(2)), drift(grip(), moved), drift(adapted().model, moved)]
    assert [each["due"] for each in found] == [False, True, False]
    assert None not in [each["score"] for each in found]


@pytest.mark.parametrize("gain", [0.1, 30])
def test_without_labels_another_amplifier_gain_does_not_turn_rest_into_a_gesture(gain):
    new, later = (altered(each, signal_of(each) * gain) for each in (next_day(1), next_day(2)))
    assert accuracy(adapt(grip(), [new], labels=False, backend="cpu").model, later) > 0.95


def test_repetitions_can_be_picked_from_a_file_without_labels(tmp_path):
    signal = np.arange(800.0).reshape(400, 2)
    np.savez(tmp_path / "bare.npz", x=signal, fs=200.0, rep=np.tile(np.repeat([0, 1], 100), 2))
    picked = read_recording(tmp_path / "bare.npz", reps="1")
    assert (picked.classes, picked.breaks) == ((), (100,))
    assert np.array_equal(signal_of(picked), np.r_[signal[100:200], signal[300:]])


def test_no_turn_is_preferred_only_where_it_is_a_minimum_of_its_own():
    def misfits(*minima):
        places = np.arange(32) / 4
        return np.r_[np.min([low + 2 * abs((places - at + 4) % 8 - 4) for at, low in minima], 0), [99] * 32]

    assert _best_turn(misfits((7.25, 0))) == 29
    assert [_best_turn(misfits((3, 0), (7.75, low))) for low in (4, 6)] == [31, 12]
