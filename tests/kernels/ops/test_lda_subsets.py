from itertools import combinations

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nervelane.kernels.ops.lda_subsets import SubsetScorer
from nervelane.kernels.ops.lda_subsets.genetic import evolve


def problem(rows, width, classes, seed=0):
    random = np.random.default_rng(seed)
    labels = random.choice(classes, rows, p=np.arange(2, classes + 2) / np.arange(2, classes + 2).sum())
    features = random.standard_normal((rows, width)) + 0.5 * random.standard_normal((rows, 1))
    features += 0.5 * random.standard_normal((classes, width))[labels]
    features = (features * random.uniform(0.1, 100, width) + random.uniform(-500, 500, width)).astype(
        np.float32
    )
    folds = random.integers(3, size=rows)
    return features, labels, [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in range(3)]


def oracle(features, labels, splits, shrinkage):
    truth, predicted, margins = [], [], []
    for train, test in splits:
        known = np.unique(labels[train])
        lda = LinearDiscriminantAnalysis(
            solver="lsqr", shrinkage=shrinkage, priors=[1 / len(known)] * len(known)
        )
        fitted = make_pipeline(StandardScaler(), lda).fit(features[train].astype(float), labels[train])
        decided = fitted.decision_function(features[test].astype(float))
        odds = np.full((len(test), labels.max() + 1), -1e30)
        odds[:, known] = decided if len(known) > 2 else np.column_stack([0 * decided, decided])
        is_own = np.arange(odds.shape[1]) == labels[test, None]
        margins += list(odds[is_own] - np.where(is_own, -np.inf, odds).max(axis=1))
        truth += list(labels[test])
        predicted += list(odds.argmax(axis=1))
    truth, soft = np.array(truth), np.array(margins) / (1 + np.abs(margins))
    return balanced_accuracy_score(truth, predicted), np.mean([soft[truth == c].mean() for c in set(truth)])


@pytest.mark.parametrize(
    ("rows", "width", "classes", "sizes"),
    [(900, 12, 2, (1, 2, 7, 12)), (1000, 40, 11, (1, 33, 40)), (500, 90, 3, (4, 90))],
)
def test_scores_match_scikit_learn(backend, rows, width, classes, sizes):
    features, labels, splits = problem(rows, width, classes)
    masks = np.array([np.random.default_rng(size).permutation(width) < size for size in sizes])
    scores = SubsetScorer(backend, features, labels, splits, 0.05).score(masks)
    accuracy, margin = zip(*(oracle(features[:, mask], labels, splits, 0.05) for mask in masks), strict=True)
    np.testing.assert_allclose(scores.accuracy, accuracy, atol=1e-12)
    np.testing.assert_allclose(scores.margin, margin, atol=1e-5)


def test_a_class_without_training_rows_is_never_predicted(backend):
    features, labels, splits = problem(600, 5, 4)
    train, test = splits[0]
    splits[0] = train[labels[train] != 1], test
    scores = SubsetScorer(backend, features, labels, splits, 0.1).score(np.ones((1, 5), bool))
    np.testing.assert_allclose(np.ravel(scores), oracle(features, labels, splits, 0.1), atol=1e-5)


def test_flat_and_copied_features_stay_finite(backend):
    features, labels, splits = problem(300, 4, 3)
    features[:, 0], features[:, 1] = 7.3, features[:, 2]
    masks = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [1, 1, 1, 0]], bool)
    flat, alone, with_both = SubsetScorer(backend, features, labels, splits, 0.0).score(masks).accuracy
    assert flat == 0
    assert with_both == pytest.approx(alone, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_what_an_exhaustive_one_does(backend, seed):
    scorer = SubsetScorer(backend, *problem(150, 12, 3, seed), 0.05)

    def fitness(masks):
        assert masks.sum(axis=1).min() >= 1 and masks.sum(axis=1).max() <= 3
        return sum(scorer.score(masks))

    every = np.array(
        [np.isin(range(12), chosen) for size in (1, 2, 3) for chosen in combinations(range(12), size)]
    )
    found = evolve(fitness, 12, 3, population=32, generations=20, seed=seed)
    assert found.mask.tolist() == every[fitness(every).argmax()].tolist()
    assert found.evaluations < len(every)


def test_the_search_climbs_where_it_could_never_look_everywhere():
    worth = np.random.default_rng(0).permutation(100).astype(float)
    found = evolve(lambda masks: masks @ worth, 100, 6, population=128, generations=40, seed=0)
    assert sorted(worth[found.mask]) == [94, 95, 96, 97, 98, 99]
