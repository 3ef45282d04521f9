"""What is wrong with an electrode is never learned as normal."""

import logging

import numpy as np
import pytest

from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops import quality
from nervelane.pipelines import Model, Pipeline, adapt, evaluate, read_recording, train
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.engine.display import Watcher
from nervelane.pipelines.training.training_set import gather
from tests.support.models import CHANNELS, altered, at_once, emg, grip, held, labels_of, recipe, signal_of


def railed(x):
    """At one rail or the other in a quarter of the samples, which seldom follow each other."""
    draws = np.random.default_rng(0).random(len(x))
    return np.select([draws < 0.125, draws < 0.25], [-5000, 5000], x)


FAULTS = {
    "flat": lambda x: 0 * x,
    "too_small": lambda x: np.random.default_rng(0).normal(0, 0.13, len(x)),
    "clipped": railed,
    "mains": lambda x: x + 3000 * np.sin(2 * np.pi * 50 * np.arange(len(x)) / 1000),
}


def spoilt(signal, problem, where=slice(None)):
    signal = signal.copy()
    signal[where, 0] = FAULTS[problem](signal[where, 0])
    return signal


def faults_of(model, signal, backend="cpu"):
    pipeline = Pipeline(model, at_once(), backend=backend)
    state = pipeline.push(signal)[-1].state
    return state, [(fault.channel, fault.problem) for fault in pipeline.faults]


@pytest.mark.parametrize("problem", FAULTS)
@pytest.mark.parametrize("is_taken_back", [False, True])
def test_a_fault_in_training_is_still_a_fault_afterwards(backend, problem, is_taken_back):
    labels, stretch = labels_of(emg()), slice(4000, 10_000)
    if is_taken_back:
        labels[stretch] = ""
    recording = altered(emg(), spoilt(signal_of(emg()), problem, stretch), labels=labels)
    model = train(recipe(), [recording], backend=backend.name)
    assert model.describe()["unused_channels"] == []
    assert faults_of(model, held("fist"), backend.name) == ("active", [])
    assert faults_of(model, spoilt(held("fist"), problem), backend.name) == ("bad_signal", [(0, problem)])


def test_a_jolt_in_a_stretch_that_was_taken_back_widens_no_limit():
    signal, labels = signal_of(emg()).copy(), labels_of(emg())
    signal[4500:5500] *= 30
    labels[4000:6000] = ""
    model = train(recipe(), [altered(emg(), signal, labels=labels)], backend="cpu")
    assert faults_of(model, 10 * held("fist"))[0] == "bad_signal"


def test_no_window_of_a_faulty_rest_is_learned_from(caplog):
    with caplog.at_level(logging.WARNING):
        gathered = gather(recipe(), [altered(emg(), spoilt(signal_of(emg()), "flat", slice(4000, 6000)))])
    ends = gathered.samples + 1
    assert not np.any((ends > 4000) & (ends - 200 < 6000))
    assert len(ends) >= 15 * 37 - 2 * 12
    assert "faulty on EMG1" in caplog.text


@pytest.mark.parametrize("problem", FAULTS)
def test_a_model_does_without_an_electrode_that_never_worked_and_says_so(problem):
    model = train(recipe(), [altered(emg(), spoilt(signal_of(emg()), problem))], backend="cpu")
    about = model.describe()
    assert about["unused_channels"] == ["EMG1"] and "does without EMG1" in about["warnings"][0]
    mended, broken = (
        Pipeline(model, at_once(), backend="cpu").push(signal)
        for signal in (held("open"), spoilt(held("open"), problem))
    )
    assert mended == broken and mended[-1].label == "open"


def test_adapting_learns_no_fault_either():
    day = emg(1)
    new = adapt(grip(), [altered(day, spoilt(signal_of(day), "flat", slice(4000, 10_000)))], backend="cpu")
    assert faults_of(new.model, spoilt(held("fist"), "flat")) == ("bad_signal", [(0, "flat")])


def test_a_file_that_excuses_a_channel_which_it_uses_is_not_believed():
    limits = grip().learned["quality"]["limits"].copy()
    limits[quality.LOW_LEVEL, 0], limits[quality.STILL, 0] = 0, 3 * 199 + 30
    model = Model(grip().blueprint, grip().learned | {"quality": {"limits": limits}})
    assert faults_of(model, spoilt(held("fist"), "flat")) == ("bad_signal", [(0, "flat")])


def watched(signal, rate_hz):
    """The faults of each quarter of a second."""
    count = signal.shape[1]
    watcher = Watcher(get_backend("cpu"), CHANNELS, rate_hz, Route(np.arange(count), np.ones(count), count))
    size = round(rate_hz / 4)
    for start in range(0, len(signal) - size + 1, size):
        watcher.push(signal[start : start + size])
        yield tuple((fault.channel, fault.problem) for fault in watcher.faults)


@pytest.mark.parametrize("problem", FAULTS)
def test_without_a_model_each_fault_is_named(problem):
    signal = np.random.default_rng(1).normal(0, 30, (4000, 8)).astype(np.float32)
    assert set(watched(spoilt(signal, problem), 1000)) == {((0, problem),)}
    assert set(watched(signal_of(emg(0, 1)), 1000)) == {()}


@pytest.mark.parametrize("person", ["p12345", "p45744"])
def test_real_signal_with_hard_gestures_is_sound(data, person):
    file = data / f"emg_myo/{person}_session1.npz"
    model = train("emg-classic", [read_recording(file, reps="0-3")], settle_s=1, backend="cpu")
    score = evaluate(model, [whole := read_recording(file)], settle_s=1, backend="cpu")
    assert model.describe()["unused_channels"] == [] and score.bad_signal_share < 0.005
    assert not any("too_small" in fault for faults in watched(signal_of(whole), 200) for fault in faults)
