import numpy as np
import pytest
from sklearn import ensemble, tree

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import DataError
from nervelane.kernels.ops.growth import Growth, TrainingRows, grow_forest
from nervelane.kernels.ops.growth.bins import BINS, find_fences
from nervelane.kernels.ops.trees import find_fault
from tests.support.tables import curves, mean_leaf, paths, table

# Classes, or minus the outputs of a regression. They cover each shape of histogram, and several passes.
TASKS = (2, 3, 19, -1, -2, -9)


def lesson_for(task, rows=600, width=7, levels=None):
    features, labels, weights = table(rows, width, max(task, 2), levels=levels)
    return TrainingRows(features, labels if task > 0 else curves(features, -task), weights)


def grown_for(backend, task, data, growth, **options):
    grown = grow_forest(backend, data, classes=task if task > 0 else None, growth=growth, **options)
    assert find_fault(grown.trees, data.rows.shape[1]) is None
    return grown


def oracle_tree(task, data, **limits):
    kind = tree.DecisionTreeClassifier if task > 0 else tree.DecisionTreeRegressor
    fitted = kind(random_state=1, **limits).fit(*data)
    answer = fitted.predict_proba if task > 0 else fitted.predict
    return fitted, lambda rows: answer(rows).reshape(len(rows), -1)


@pytest.mark.parametrize("task", TASKS)
def test_the_exact_tree_is_scikit_learns(backend, task):
    data = lesson_for(task)
    grown = grown_for(backend, task, data, Growth("exact", 4, 12))
    oracle, answer = oracle_tree(task, data, max_depth=4, min_samples_leaf=12)
    new = table(300, 7, 2, seed=1)[0]
    np.testing.assert_allclose(mean_leaf(grown.trees, new), answer(new), atol=1e-6)
    np.testing.assert_allclose(grown.importances(7), oracle.feature_importances_, atol=1e-5)


@pytest.mark.parametrize("least", [1, 12])
@pytest.mark.parametrize("task", TASKS)
def test_with_a_bin_for_each_value_the_histograms_find_the_exact_tree(backend, task, least):
    data = lesson_for(task, width=21, levels=200)
    grown = grown_for(backend, task, data, Growth("best", 3, least))
    oracle, answer = oracle_tree(task, data, max_depth=3, min_samples_leaf=least)
    np.testing.assert_allclose(mean_leaf(grown.trees, data.rows), answer(data.rows), atol=1e-6)
    assert grown.importances(21).argmax() == oracle.feature_importances_.argmax()


@pytest.mark.parametrize("task", [3, -2])
@pytest.mark.parametrize("cuts", ["exact", "best", "random"])
def test_leaves_hold_their_rows_means_and_keep_the_limits(backend, cuts, task):
    rows, answers, weights = data = lesson_for(task, rows=1300)
    grown = grown_for(backend, task, data, Growth(cuts, 5, 9, 3), trees=1 if cuts == "exact" else 3)
    wanted = np.eye(task)[answers] if task > 0 else answers
    for places, values, depths in paths(grown.trees, rows):
        assert depths.max() == 5
        for place in np.unique(places):
            own = places == place
            assert own.sum() >= 9
            np.testing.assert_allclose(values[own][0], np.average(wanted[own], 0, weights[own]), atol=1e-6)


@pytest.mark.parametrize("cuts", ["exact", "best", "random"])
def test_it_separates_adjacent_floats_among_constant_features(backend, cuts):
    values = (np.float32(1000) + np.spacing(np.float32(1000)) * np.arange(12)).astype(np.float32)
    rows = np.zeros((12, 30), np.float32)
    rows[:, 17] = values
    data = TrainingRows(rows, np.arange(12) % 2, np.ones(12))
    grown = grown_for(backend, 2, data, Growth(cuts, None, 1, 2), trees=1 if cuts == "exact" else 2)
    np.testing.assert_array_equal(mean_leaf(grown.trees, rows), np.eye(2)[data.answers])


@pytest.mark.parametrize("cuts", ["exact", "best", "random"])
def test_rows_that_cant_be_told_apart_make_one_leaf(backend, cuts):
    data = TrainingRows(np.ones((4, 3), np.float32), np.array([0, 1, 1, 1]), np.ones(4))
    grown = grown_for(backend, 2, data, Growth(cuts, None, 1, 1))
    assert mean_leaf(grown.trees, data.rows[:1]).tolist() == [[0.25, 0.75]]
    assert not grown.importances(3).any()


@pytest.mark.parametrize("task", [4, -1])
@pytest.mark.parametrize("cuts", ["best", "random"])
def test_forests_are_as_good_as_scikit_learns(backend, cuts, task):
    whole = lesson_for(task, rows=5000, width=12)
    data, test = whole.part(np.arange(1500)), whole.part(np.arange(1500, 5000))
    name = ("RandomForest" if cuts == "best" else "ExtraTrees") + ("Classifier" if task > 0 else "Regressor")
    oracle = getattr(ensemble, name)(40, max_features=4, random_state=1).fit(
        data.rows, data.answers.squeeze()
    )
    plain = data._replace(weights=np.ones(1500))
    grown = grown_for(backend, task, plain, Growth(cuts, None, 1, 4), trees=40, bootstrap=cuts == "best")
    wanted = np.eye(task)[test.answers] if task > 0 else test.answers
    expected = oracle.predict_proba(test.rows) if task > 0 else oracle.predict(test.rows)[:, None]
    error, allowed = (
        np.mean((found - wanted) ** 2) for found in (mean_leaf(grown.trees, test.rows), expected)
    )
    assert error < 1.1 * allowed
    np.testing.assert_allclose(grown.importances(12), oracle.feature_importances_, atol=0.03)


@pytest.mark.parametrize("cuts", ["best", "random"])
def test_the_seed_alone_decides_the_forest(backend, cuts):
    first, second, other = (
        grown_for(backend, 3, lesson_for(3), Growth(cuts, 6, 1, 2), trees=4, bootstrap=True, seed=seed)
        for seed in (7, 7, 8)
    )
    for one, two in zip([*first.trees[:5], first.gains], [*second.trees[:5], second.gains], strict=True):
        np.testing.assert_array_equal(one, two)
    assert not np.array_equal(first.trees.threshold[:4], other.trees.threshold[:4])


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e39])
def test_features_that_are_not_finite_are_refused(backend, value):
    with pytest.raises(DataError, match="NaN, inf"):
        grown_for(
            backend, 2, TrainingRows(np.array([[0.0], [value]]), np.arange(2), np.ones(2)), Growth("best")
        )


def test_fences_give_each_value_a_bin_or_each_bin_a_share(backend):
    random = np.random.default_rng(0)
    columns = [random.lognormal(0, 4, 5120), np.arange(5120) % 256, np.zeros(5120), np.arange(5120) > 5118]
    ordered = np.sort(np.array(columns, np.float32), axis=1)
    fences = backend.download(find_fences(backend.upload(ordered), backend.upload(np.arange(BINS + 1))))
    np.testing.assert_array_equal(fences[:, [0, -1]], ordered[:, [0, -1]])
    counts = [
        np.bincount(np.searchsorted(own[1:-1], values)) for own, values in zip(fences, ordered, strict=True)
    ]
    assert [own.tolist() for own in counts] == [[20] * 256, [20] * 256, [5120], [5119, 1]]


@pytest.mark.gpu
@pytest.mark.parametrize("cuts", ["exact", "best"])
def test_ties_go_to_the_lowest_feature_and_then_the_lowest_threshold(cuts):
    rows = np.tile(np.arange(4, dtype=np.float32)[:, None], 40)
    rows[:, 0] = 0
    grown = grown_for(
        get_backend("cuda"), 2, TrainingRows(rows, np.array([0, 1, 1, 0]), np.ones(4)), Growth(cuts, 1)
    )
    assert (grown.trees.feature.tolist(), grown.trees.threshold.tolist()) == ([1], [0.5])


@pytest.mark.gpu
def test_a_forest_in_several_batches_has_the_same_trees(monkeypatch):
    def trees():
        data = lesson_for(3, rows=150)
        grown = grown_for(get_backend("cuda"), 3, data, Growth("random", 5, 1, 2), trees=5, bootstrap=True)
        return [values.tobytes() for _, values, _ in paths(grown.trees, data.rows)]

    together = trees()
    monkeypatch.setattr("nervelane.kernels.ops.growth.cuda._MOST_BATCH_TREES", 2)
    assert trees() == together
    assert len(set(together)) == 5


@pytest.mark.gpu
@pytest.mark.parametrize("width", [2, 5, 33])
def test_every_feature_is_drawn_equally_often(width):
    rows = np.tile(np.arange(2, dtype=np.float32)[:, None], width)
    data = TrainingRows(rows, np.arange(2), np.ones(2))
    grown = grown_for(get_backend("cuda"), 2, data, Growth("best", 1, 1, 1), trees=100 * width)
    assert np.abs(np.bincount(grown.trees.feature, minlength=width) - 100).max() < 40
