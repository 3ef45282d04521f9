"""Heartbeats, from annotations to scores."""

import dataclasses
import functools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.signal import resample_poly

from nervelane import pipelines as nl
from nervelane.kernels.backends import get_backend
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.recordings.recording import Trial
from nervelane.pipelines.simulation.heart import record_beats
from nervelane.pipelines.training.beats import Annotations
from tests.support.kernels import chunks, cuts, noise
from tests.support.models import signal_of

RECIPE = nl.load_recipe(
    dict(nl.load_recipe("heartbeats"), classifiers=[{"stage": "extra_trees", "trees": 20}])
)
PEOPLE = [dataclasses.replace(record_beats(seed, 120), name=f"heart {seed}") for seed in range(4)]
STRANGER, CLASSES = record_beats(9, 60), {"N": "N", "A": "S", "V": "V"}


@functools.cache
def trained(backend="cpu"):
    return from_bytes(to_bytes(nl.train(RECIPE, PEOPLE, backend=backend)))


def test_each_beat_of_a_stranger_is_decided_once_when_the_next_comes(backend):
    decisions, beats = (
        list(nl.predict(trained(backend.name), STRANGER, backend=backend.name)),
        STRANGER.trials,
    )
    assert len(decisions) == len(beats) - 1
    for number, (decision, beat, following) in enumerate(zip(decisions, beats, beats[1:], strict=False)):
        assert abs(decision.event["sample"] - beat.start) <= 0.04 * 360
        assert decision.sample - following.start <= 0.07 * 360
        if number > 8:
            assert (decision.label, decision.state) == (CLASSES[beat.label], "active")
            usual = 60 * 360 * 8 / (beat.start - beats[number - 8].start)
            assert decision.controls == {"heart_rate": pytest.approx(usual, rel=0.08)}


def test_any_chunking_and_the_live_graph_give_the_same_decisions(backend):
    model, signal = trained(backend.name), signal_of(STRANGER)[:6000]
    whole = list(
        nl.predict(model, nl.Recording.from_array(signal, 360, channels=["ECG"]), backend=backend.name)
    )
    pipeline = nl.Pipeline(model, backend=backend.name)

    @settings(max_examples=5)
    @given(cut_at=cuts(len(signal)))
    def check(cut_at):
        pipeline.reset()
        assert [each for chunk in chunks(signal, cut_at) for each in pipeline.push(chunk)] == whole != []

    check()


def test_the_last_beat_before_a_pause_is_decided_and_the_pause_has_none(backend):
    stop = STRANGER.trials[20].start + 170
    signal = signal_of(STRANGER)[:stop]
    quiet = signal[-1] + np.random.default_rng(0).normal(0, 12, (3600, 1)).astype(np.float32)
    decisions = nl.Pipeline(trained(), backend=backend.name).push(np.vstack([signal, quiet]))
    assert len(decisions) == 21 and decisions[-1].sample - decisions[-1].event["sample"] == pytest.approx(
        900, abs=15
    )


@pytest.mark.parametrize("signal", [np.zeros((7200, 1)), noise(7200, 1)], ids=["flat", "noise"])
def test_no_heart_gives_no_beat(backend, signal):
    decisions = nl.Pipeline(trained(), backend=backend.name).push(signal)
    assert [each for each in decisions if each.state == "active"] == []


@pytest.mark.parametrize("rate_hz", [128, 1000])
def test_other_rates_and_several_leads(rate_hz):
    def resampled(one):
        lead = resample_poly(signal_of(one), rate_hz, 360)
        whole = nl.Recording.from_array(np.hstack([lead[::-1], lead]), rate_hz, channels=["V1", "Lead II"])
        trials = (Trial(*[round(t.start * rate_hz / 360)] * 2, t.label, 0) for t in one.trials)
        return dataclasses.replace(whole, trials=tuple(trials))

    model = nl.train(RECIPE, [*map(resampled, PEOPLE[:2])], backend="cpu")
    score = nl.evaluate(model, [resampled(STRANGER)], backend="cpu")
    assert model.channels == ("Lead II",) and min(each["f1"] for each in score.classes.values()) > 0.85


def test_scores_count_missed_false_and_other_beats(tmp_path):
    # One annotation is gone, one has no beat, one says V of a normal beat, and one is of a fusion beat.
    trials = list(STRANGER.trials[:-1])
    first, second, third = [number for number, beat in enumerate(trials) if beat.label == "N"][20:23]
    trials[second], trials[third] = trials[second]._replace(label="V"), trials[third]._replace(label="F")
    trials[first] = Trial(*[trials[first].start + 70] * 2, "A", 0)
    n, s, v = (sum(beat.label == label for beat in trials) for label in "NAV")
    score = nl.evaluate(
        trained(),
        [dataclasses.replace(STRANGER, trials=tuple(trials))],
        report=tmp_path / "r.html",
        backend="cpu",
    )
    assert score.confusion == [[n, 0, 0, 0], [0, s - 1, 0, 1], [1, 0, v - 1, 0], [1, 0, 0, 0], [1, 0, 0, 0]]
    assert (score.beats, score.beats_found, score.false_beats) == (len(trials), 1 - 1 / len(trials), 1)
    assert score.classes["N"] == {"beats": n, "sensitivity": 1, "precision": n / (n + 2), "f1": n / (n + 1)}
    assert (
        score.classes["V"]["sensitivity"] == (v - 1) / v
        and "no diagnosis" in (tmp_path / "r.html").read_text()
    )


def test_an_annotation_has_one_beat_and_flutter_has_none():
    labels = [(100, "N"), (400, "["), (500, "!"), (700, "]"), (900, "V"), (950, "~")]
    notes = Annotations.of(
        dataclasses.replace(STRANGER, trials=tuple(Trial(at, at, text, 0) for at, text in labels))
    )
    assert notes.matched(np.array([60, 110, 845, 846 + 108])).tolist() == [-1, 0, -1, 1]
    assert notes.counted(np.array([10, 110, 500, 800, 990])).tolist() == [False, True, False, True, False]


def test_a_person_is_never_on_both_sides():
    score = nl.cross_validate(RECIPE, PEOPLE, backend="cpu")
    assert [fold["beats"] for fold in score.folds] == [len(one.trials) for one in PEOPLE]
    assert min(each["f1"] for each in score.classes.values()) > 0.9
    assert nl.evaluate(trained(), [PEOPLE[0], STRANGER], backend="cpu").beats == len(STRANGER.trials)
    for refused, words in (
        (lambda: nl.cross_validate(RECIPE, PEOPLE, by="trial", backend="cpu"), "within one person"),
        (lambda: nl.evaluate(trained(), PEOPLE[:1], backend="cpu"), "would flatter"),
        (lambda: nl.train(RECIPE, [dataclasses.replace(STRANGER, trials=())]), "no annotated beats"),
        (lambda: nl.train(RECIPE, [dataclasses.replace(STRANGER, trials=STRANGER.trials[:8])]), "class S, V"),
    ):
        with pytest.raises(nl.TrainingError, match=words):
            refused()


def test_real_beats_are_found_and_classed(data):
    first, second, stranger = (nl.read_recording(data / f"ecg_beats/{name}.hea") for name in (118, 208, 215))
    score = nl.evaluate(nl.train(RECIPE, [first, second], backend="cpu"), [stranger], backend="cpu")
    assert (score.beats, score.classes["V"]["beats"]) == (3363, 164)
    assert score.beats_found > 0.995 and score.classes["V"]["f1"] > 0.88


@pytest.mark.gpu
def test_the_back_ends_agree():
    found = []
    for backend in map(get_backend, ("cpu", "cuda")):
        decoder = Decoder(trained(), backend, live=False)
        decoder.decode([signal_of(STRANGER)])
        found.append(backend.download(decoder.features))
    assert found[0].any(axis=1).sum() == len(STRANGER.trials) - 1
    np.testing.assert_allclose(found[1], found[0], atol=1e-4, rtol=1e-4)


def test_a_file_of_format_2_opens_and_classes_its_persons_beats():
    model = nl.load_model(Path(__file__).parents[2] / "fixtures/model-beats-v2.safetensors")
    score = nl.evaluate(model, PEOPLE[:1], include_learned=True, backend="cpu")
    assert (model.id, score.classes["S"]["f1"], score.classes["V"]["f1"]) == ("42d4ca3101b3f015", 1, 1)
