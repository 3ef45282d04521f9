import functools

import numpy as np
import pytest
from hypothesis import given, settings

from benchmarks.rest_gate import compare
from nervelane.kernels.backends import get_backend
from nervelane.pipelines import Model, ModelError, Pipeline, Policy, TrainingError, read_recording, train
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.models.file import from_bytes, to_bytes
from tests.support.kernels import chunks, cuts
from tests.support.models import altered, emg, held, labels_of, recipe, signal_of


def twitching(seed):
    """Each rest has a twitch of 150 ms that looks like a fist."""
    plain = emg(seed)
    signal, fist = signal_of(plain).copy(), held("fist") - held("fist").mean(axis=0)
    for number, trial in enumerate(trial for trial in plain.trials if trial.label == "rest"):
        signal[trial.start + 1400 : trial.start + 1550] += fist[150 * number : 150 * (number + 1)]
    return altered(plain, signal)


@functools.cache
def models(backend):
    """With a gate and without. Only the gate has seen twitches."""
    gated = train(recipe(rest_gate={}), [twitching(0)], settle_s=1, backend=backend)
    plain = train(recipe(), [emg()], classes=gated.classes, backend=backend)
    return Model(gated.blueprint, {**gated.learned, **plain.learned}), plain


def commands(model, signal, backend, **policy):
    return np.array([d.label for d in Pipeline(model, Policy(**policy), backend=backend.name).push(signal)])


def test_it_stops_twitches_and_lets_every_gesture_through(backend):
    recording = twitching(1)
    truth, late = labels_of(recording)[199::50], np.arange(199, recording.samples, 50) % 2000 >= 1200
    gated, plain = (commands(model, signal_of(recording), backend) for model in models(backend.name))
    assert np.sum(late & (truth == "rest") & (plain != "rest")) >= 8
    np.testing.assert_array_equal(gated[late], truth[late])


@pytest.mark.parametrize(("threshold", "vote"), [(0.6, 3), (0, 1), (0.9, 4)])
def test_it_only_ever_takes_a_command_away_so_it_cannot_delay_a_stop(threshold, vote):
    random = np.random.default_rng(vote)
    labels, lengths = random.choice(emg().classes, 60), random.integers(30, 900, 60)
    signal = np.vstack([held(label)[:length] for label, length in zip(labels, lengths, strict=True)])
    gated, plain = (
        commands(m, signal, get_backend("cpu"), threshold=threshold, vote=vote) for m in models("cpu")
    )
    assert np.all((gated == plain) | (gated == "rest"))
    assert np.any(gated != plain) and np.any(gated != "rest")


def test_any_chunking_the_live_graph_and_the_file_give_the_same_bits(backend):
    model, signal = models(backend.name)[0], signal_of(twitching(1))[1200:3200]
    whole = Decoder(model, backend, live=False).decode([signal])[3:]
    decoders = [Decoder(from_bytes(to_bytes(model)), backend, live=live) for live in (True, False)]

    @settings(max_examples=4)
    @given(cut_at=cuts(len(signal)))
    def check(cut_at):
        for decoder in decoders:
            np.testing.assert_array_equal(decoder.decode(chunks(signal, cut_at))[3:], whole)

    check()


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("boxes", lambda boxes: boxes + np.int32(9), "outside"),
        ("boxes", lambda boxes: boxes[:0], "no boxes"),
        ("feature", lambda feature: feature + np.int32(500), "feature outside"),
        ("adds_to", lambda stages: stages + np.int32(3), "doesn't exist"),
    ],
)
def test_an_unsafe_gate_is_refused(name, change, words):
    model = models("cpu")[0]
    gate = model.learned["rest_gate"]
    with pytest.raises(ModelError, match=words):
        Model(model.blueprint, {**model.learned, "rest_gate": {**gate, name: change(gate[name])}})


@pytest.mark.parametrize(
    ("repetitions", "classes", "words"),
    [(2, ["fist", "open"], "--rest"), (1, ["rest", "fist"], "held-out trials")],
)
def test_a_gate_that_cannot_be_trained_says_why(repetitions, classes, words):
    with pytest.raises(TrainingError, match=words):
        train(recipe(rest_gate={}), [emg(0, repetitions)], classes=classes, backend="cpu")


def test_on_real_recordings_it_halves_false_activations(data):
    files = sorted(data.glob("emg_myo/*_session1.npz"))[::4]
    pairs = [[read_recording(file, reps=reps) for reps in ("0-3", "4-5")] for file in files]
    totals, delays = compare(pairs, "emg-classic", "cpu")
    assert totals["gated entries"] < totals["plain entries"] / 2
    assert totals["gated missed"] == totals["plain missed"]
    assert np.nanmax(delays[:, 1]) <= 0
