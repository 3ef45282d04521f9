import dataclasses
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, sosfilt
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nervelane.pipelines import MismatchError, Recording, TrainingError, evaluate, train
from nervelane.pipelines.recordings.recording import Trial, changes
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.training.windows import labelled_segments
from tests.support.models import altered, emg, grip, labels_of, recipe, signal_of


def runs(values):
    return st.lists(st.tuples(st.sampled_from(values), st.integers(1, 30)), min_size=6, max_size=12).map(
        lambda parts: np.resize(np.repeat(*zip(*parts, strict=True)), 100)
    )


@given(
    labels=runs(["a", "b", ""]),
    reps=runs([0, 1]),
    segments=runs([0, 1]),
    hop=st.integers(1, 5),
    settle=st.integers(0, 4),
)
def test_which_windows_count(labels, reps, segments, hop, settle):
    window, breaks = 5, changes(segments)
    plain = Recording.from_array(np.zeros((100, 1)), 10)
    edges = sorted({0, 100, *breaks, *changes(labels), *changes(reps)})
    trials = tuple(
        Trial(start, stop, labels[start], reps[start]) for start, stop in pairwise(edges) if labels[start]
    )
    recording = dataclasses.replace(plain, trials=trials, breaks=breaks)
    expected = [
        (end, labels[end - 1])
        for start, stop in recording.segments
        for end in range(start + hop, stop + 1, hop)
        if end - window - settle >= start and set(labels[end - window - settle : end]) in ({"a"}, {"b"})
    ]
    found = [
        (segment.start + (number + 1) * hop, trial.label)
        for segment in labelled_segments(recording, Layout(("x",), 10, window, hop), settle / 10)
        for trial, numbers in segment.trial_hops
        for number in numbers
    ]
    assert found == expected


def test_train_and_evaluate_equal_scipy_with_scikit_learn(backend):
    def noisy(seed):
        signal = signal_of(emg(seed))
        return altered(emg(seed), signal + np.random.default_rng(seed).normal(0, 500, signal.shape))

    def rows(recording):
        signal, labels = signal_of(recording), labels_of(recording)
        filtered = sosfilt(butter(4, 20, "highpass", fs=1000, output="sos"), signal - signal[0], axis=0)
        ends = [end for end in range(200, len(signal) + 1, 50) if len(set(labels[end - 200 : end])) == 1]
        x = np.array([filtered[end - 200 : end] for end in ends])
        step = np.diff(x, axis=1)
        counts = [(x[:, 1:] * x[:, :-1] < 0).sum(1), (step[:, 1:] * step[:, :-1] < 0).sum(1)]
        features = np.hstack([np.log(np.abs(x).mean(1)), *counts, np.log(np.abs(step).sum(1))])
        return features, labels[np.array(ends) - 1], (np.array(ends) - 1) // 2000

    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto", priors=np.full(5, 0.2))
    oracle = make_pipeline(StandardScaler(), lda).fit(*rows(noisy(0))[:2])
    features, truth, trial = rows(noisy(1))
    votes = [oracle.classes_[oracle.predict_proba(features[trial == t]).mean(0).argmax()] for t in range(16)]

    score = evaluate(train(recipe(), [noisy(0)], backend=backend.name), [noisy(1)], backend=backend.name)
    assert score.confusion == confusion_matrix(truth, oracle.predict(features), labels=score.classes).tolist()
    assert 0.5 < score.balanced_accuracy < 0.95, "the data must be hard enough to tell"
    assert score.balanced_accuracy == pytest.approx(balanced_accuracy_score(truth, oracle.predict(features)))
    assert score.trial_accuracy == np.mean([vote == truth[trial == t][0] for t, vote in enumerate(votes)])


def test_other_classes_are_counted_apart():
    score = evaluate(grip(classes=("rest", "fist")), [emg(1, repetitions=1)], settle_s=0.5, backend="cpu")
    windows = (2000 - 500 - 200) // 50 + 1
    assert score.other_windows == dict.fromkeys(["open", "flexion", "extension"], windows)
    assert score.confusion == [[4 * windows, 0], [0, windows]]


def test_the_rest_class():
    assert grip().rest == "rest"
    assert grip(classes=("fist", "open")).rest is None
    named = train(recipe(), [emg()], classes=["fist"], rest="open", backend="cpu")
    assert (named.classes, named.rest) == (("open", "fist"), "open")


def test_recordings_are_matched_by_channel_name():
    backwards = altered(emg(1), signal_of(emg(1))[:, ::-1], channels=emg().channels[::-1])
    assert (
        train(recipe(), [emg(), backwards], backend="cpu").id
        == train(recipe(), [emg(), emg(1)], backend="cpu").id
    )


def test_the_seed_changes_a_forest():
    forest = recipe(classifiers=[{"stage": "extra_trees", "trees": 2}])
    assert len({train(forest, [emg()], seed=seed, backend="cpu").id for seed in (0, 0, 1)}) == 2


@pytest.mark.parametrize(
    ("recordings", "options", "words"),
    [
        (list, {}, "at least one"),
        (lambda: [altered(emg(), labels=None)], {}, "no labels"),
        (lambda: [emg()], {"classes": ["fist", "wave"]}, "no label wave"),
        (lambda: [emg()], {"classes": ["fist"]}, "at least two"),
        (
            lambda: [dataclasses.replace(emg(), trials=(Trial(0, 0, "a", 0), Trial(9, 9, "b", 0)))],
            {},
            "--event-duration",
        ),
        (lambda: [emg()], {"settle_s": 5}, "too few whole windows"),
        (lambda: [emg()], {"settle_s": float("nan")}, "time to settle"),
        (lambda: [emg()], {"seed": -1}, "seed"),
        (lambda: [emg(), altered(emg(), unit="counts")], {}, "one unit"),
        (lambda: [emg(), altered(emg(), rate_hz=500)], {}, "at 500 Hz"),
        (lambda: [altered(emg(), 0 * signal_of(emg()))], {}, "flat"),
    ],
)
def test_training_that_cannot_work_says_why(recordings, options, words):
    with pytest.raises((TrainingError, MismatchError), match=words):
        train(recipe(), recordings(), backend="cpu", **options)


def test_evaluation_with_nothing_to_score_says_why():
    with pytest.raises(TrainingError, match="labels found are x"):
        evaluate(grip(), [altered(emg(), labels=["x"] * emg().samples)], backend="cpu")
