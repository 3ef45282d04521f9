import dataclasses
import re

import numpy as np
import pytest
from scipy.stats import binomtest, fisher_exact

from nervelane.kernels.ops import neighbors
from nervelane.pipelines import Policy, Recording, TrainingError, cross_validate, evaluate, predict, train
from nervelane.pipelines.evaluation.folds import split
from nervelane.pipelines.evaluation.scores import Scores, score
from nervelane.pipelines.models.file import to_bytes
from nervelane.pipelines.training.members import answer
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import gather
from tests.support.models import altered, emg, grip, held, labels_of, recipe, signal_of

LEARNS_A_LOT = recipe(
    signal=[],  # A filter would carry a trace of the held-out signal into the next trial.
    features=[{"stage": "tangent_space"}],
    classifiers=[{"stage": "lda"}, {"stage": "extra_trees", "trees": 2}],
    smote={},
)


def noisy(seed):
    signal = signal_of(emg(seed))
    return altered(emg(seed), signal + np.random.default_rng(seed).normal(0, 500, signal.shape))


def test_by_run_it_is_training_without_each_recording_and_evaluating_on_it(backend):
    runs, plan = [noisy(seed) for seed in range(3)], recipe(features=[{"stage": "tangent_space"}])
    found = cross_validate(plan, runs, backend=backend.name)
    apart = [
        evaluate(
            train(plan, [r for r in runs if r is not run], backend=backend.name), [run], backend=backend.name
        )
        for run in runs
    ]
    assert (found.by, found.confusion) == ("run", np.sum([part.confusion for part in apart], axis=0).tolist())
    assert [fold["balanced_accuracy"] for fold in found.folds] == [part.balanced_accuracy for part in apart]
    assert found.false_activations == sum(part.false_activations for part in apart) > 0


@pytest.mark.parametrize("by", ["repetition", "trial"])
def test_nothing_that_is_learned_depends_on_a_held_out_sample(by):
    def fitted(recording):
        data = gather(LEARNS_A_LOT, [recording], backend="cpu")
        held_out = split(data, by).of_window == 1
        trials = [data.origins[number][1] for number in np.unique(data.trials[held_out])]
        return to_bytes(Fitter(data, held_out).model()), trials

    model, trials = fitted(emg())
    signal = signal_of(emg()).copy()
    for trial in trials:
        signal[trial.start : trial.stop] *= -7
    assert fitted(altered(emg(), signal))[0] == model


def test_by_default_each_fold_holds_a_repetition_of_every_class():
    data = gather(recipe(), [emg()], backend="cpu")
    folds = split(data)
    assert folds.names == ["repetition 0, 2, 4, 6", "repetition 1, 3, 5, 7"]
    np.testing.assert_array_equal(folds.of_window, data.repetitions % 2)


def test_windows_that_reach_into_a_held_out_trial_are_not_learned_from():
    (first, *others) = emg().trials
    halves = (first._replace(stop=1000), first._replace(start=1000))
    data = gather(recipe(), [dataclasses.replace(emg(), trials=(*halves, *others))], backend="cpu")
    ends = 50 * (data.signal.hops[0] + 1)
    # The second half's first window ends at 1050, so it reaches back to 850.
    assert ends[data.clear_of(data.trials == 0)].min() == 1200
    assert ends[data.clear_of(data.trials == 1) & (ends <= 2000)].max() == 850


def test_labels_that_mean_nothing_score_as_chance_though_windows_overlap():
    random = np.random.default_rng(0)
    signal = np.repeat(random.uniform(1, 50, (60, 4)), 1000, axis=0) * random.normal(size=(60_000, 4))
    labels = np.repeat([[name] * 9 + [""] for name in random.permutation(["a", "b"] * 30)], 100)
    forest = recipe(classifiers=[{"stage": "extra_trees", "trees": 10}])
    recording = Recording.from_array(signal, 1000, labels=labels)
    found = cross_validate(forest, [recording], by="trial", backend="cpu")
    assert (found.trials, found.chance, len(found.folds)) == (60, 0.5, 5)
    assert found.trial_accuracy < found.trial_accuracy_needed
    assert (
        evaluate(
            train(forest, [recording], backend="cpu"), [recording], backend="cpu", include_learned=True
        ).balanced_accuracy
        > 0.99
    )


def test_smote_sees_only_the_training_windows_of_each_fold(monkeypatch):
    seen, real = [], neighbors.smote
    monkeypatch.setattr(
        neighbors, "smote", lambda backend, rows, *rest: seen.append(len(rows)) or real(backend, rows, *rest)
    )
    found = cross_validate(recipe(smote={"neighbors": 3}), [emg()], folds=2, backend="cpu")
    assert seen == [found.windows // 2] * 2 == [8 * 37] * 2


def test_classify_is_the_models_own_vote(backend):
    plan = recipe(classifiers=[{"stage": "lda", "weight": 3}, {"stage": "logistic"}])
    data = gather(plan, [noisy(0)], backend=backend.name)
    model = Fitter(data).model()
    probabilities = answer(plan, model.learned, Fitter(data).features(), 5, backend)
    expected = evaluate(model, [noisy(0)], backend=backend.name)
    assert score(data.labels, probabilities, data.trials).confusion.tolist() == expected.confusion


@pytest.mark.parametrize("class_trials", [[23, 22], [30, 30], [10, 10, 10, 10], [56, 7, 7], [2, 2], [9, 0]])
def test_the_accuracy_needed_is_the_least_that_a_binomial_test_accepts(class_trials):
    total, scores = sum(class_trials), Scores(0, 0, None, np.array(class_trials), None)
    tests = (binomtest(right, total, max(class_trials) / total, "greater") for right in range(total + 1))
    assert scores.trial_accuracy_needed == next(
        (test.k / total for test in tests if test.pvalue < 0.05), None
    )


@pytest.mark.parametrize(
    "table", [[[149, 14], [16, 12]], [[149, 14], [23, 5]], [[9, 0], [3, 0]], [[2, 0], [0, 2]]]
)
def test_for_two_classes_the_p_value_is_fishers(table):
    found = Scores(0, 0, None, np.sum(table, axis=1), np.array(table)).p_value
    assert found == pytest.approx(fisher_exact(table, "greater").pvalue, abs=0.02)


def test_a_recording_in_another_unit_is_reported_as_bad_signal():
    assert evaluate(grip(), [emg(1)], backend="cpu").bad_signal_share == 0
    assert (
        evaluate(grip(), [altered(emg(1), 1000 * signal_of(emg(1)))], backend="cpu").bad_signal_share > 0.99
    )


@pytest.mark.parametrize(
    ("recordings", "options", "words"),
    [
        (emg, {}, "Give a list"),
        (lambda: [emg()], {"by": "run"}, "at least 2 runs"),
        (lambda: [emg()], {"by": "window"}, "run, repetition or trial"),
        (lambda: [emg()], {"by": "trial", "folds": 9}, "--folds"),
        (lambda: [emg()], {"folds": 1}, "from 2"),
        (lambda: [emg(0, 1)], {}, "too little of .*fist"),
        (lambda: [emg(), altered(emg())], {}, "same signal"),
    ],
)
def test_a_split_that_cannot_work_says_why(recordings, options, words):
    with pytest.raises(TrainingError, match=words):
        cross_validate(recipe(), recordings(), backend="cpu", **options)


def test_false_activations_are_entries_into_a_command_during_scored_rest():
    # Two twitches, of which one changes class, and a gesture that lingers into the settling time.
    parts = [("rest", 2000), ("fist", 500), ("rest", 1000), ("open", 500), ("flexion", 500), ("rest", 1500)]
    parts += [("fist", 2300), ("rest", 1700), ("rest", 2000)]
    signal = np.vstack([held(label)[:length] for label, length in parts])
    labels = np.repeat(["rest", "fist", "rest", "open"], [6000, 2000, 2000, 2000])
    recording, policy = altered(emg(), signal, labels=labels), Policy(vote=9)
    found = evaluate(grip(), [recording], settle_s=0.8, policy=policy, backend="cpu")
    assert (found.false_activations, found.gestures, found.missed_gestures) == (3, 2, 1)
    assert found.rest_minutes * 60 == pytest.approx(5.05 + 1.05)
    assert found.false_activations_per_minute == pytest.approx(3 / found.rest_minutes)
    scored = [
        d
        for d in predict(grip(), recording, policy, backend="cpu")
        if 999 <= d.sample < 6000 or 8999 <= d.sample < 10_000
    ]
    assert found.rest_command_share == pytest.approx(np.mean([d.label != "rest" for d in scored]))
    assert (
        evaluate(grip(classes=("fist", "open")), [recording], backend="cpu").false_activations_per_minute
        is None
    )


def test_the_report_has_the_figures_and_keeps_markup_as_text(tmp_path):
    name = "<img src=x>&"
    labels = np.where(labels_of(emg()) == "fist", name, labels_of(emg()))
    recording = altered(noisy(0), labels=labels, name="<script>.npz")
    found = cross_validate(recipe(), [recording], folds=2, report=tmp_path / "report.html", backend="cpu")
    html = (tmp_path / "report.html").read_text()
    outside_attributes = re.sub(r'="[^"]*"', "", html)
    assert "<img" not in outside_attributes and "<script" not in outside_attributes
    for text in (
        "&lt;img src=x&gt;&amp;",
        f">{found.false_activations_per_minute:.1f}<",
        f">{found.class_accuracy[name]:.1%}<",
    ):
        assert text in html
    assert re.findall("<h2>(.*?)<", html) == [
        "False starts against missed gestures",
        "Folds",
        "Accuracy by class",
        "Confusion matrix",
        "Timeline of decisions",
    ]
