import math

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

from nervelane.kernels.errors import DataError
from nervelane.kernels.learners import adaboost, boosting
from nervelane.kernels.learners.boosting import Boosting
from nervelane.kernels.ops import trees
from nervelane.kernels.ops.growth import TrainingRows
from tests.support.tables import curves, table

STRICT = Boosting(5, 0.5, 3, penalty=7, min_gain=1.5, min_leaf_weight=6)


@pytest.mark.parametrize("settings", [Boosting(5, max_depth=3), STRICT], ids=["default", "strict"])
@pytest.mark.parametrize("classes", [2, 4, None])
def test_with_a_bin_for_each_value_it_is_xgboost(backend, classes, settings):
    import xgboost

    rows, labels, weights = table(700, 18, classes or 2, levels=60)
    answers = labels if classes else curves(rows, 2) + 3
    found = boosting.fit(backend, TrainingRows(rows, answers, weights), settings, classes=classes).grown.trees

    shares = np.bincount(labels, weights) / weights.sum()
    objective, start = {
        2: ({"objective": "binary:logistic"}, np.log(shares[1:] / shares[0])),
        4: ({"objective": "multi:softprob", "num_class": 4}, np.log(shares)),
        None: ({"objective": "reg:squarederror"}, np.average(answers, 0, weights)),
    }[classes]
    names = ("eta", "max_depth", "lambda", "gamma", "min_child_weight")
    options = objective | dict(zip(names, settings[1:], strict=False)) | {"nthread": 1}
    matrix = xgboost.DMatrix(rows, answers, weight=weights, base_margin=np.tile(start, (700, 1)), nthread=1)
    expected = xgboost.train(options, matrix, settings.rounds).predict(matrix).reshape(700, -1)
    np.testing.assert_allclose(
        trees.predict(backend, found, rows)[:, int(classes == 2) :], expected, atol=1e-5
    )


def test_early_stopping_keeps_the_round_with_the_least_held_out_loss(backend):
    data, held_out = TrainingRows(*table(120, 6, 3)), TrainingRows(*table(200, 6, 3, seed=1))
    settings = Boosting(50, 1.0, 3, min_leaf_weight=0, penalty=0.01, patience=3)
    found = boosting.fit(backend, data, settings, classes=3, held_out=held_out)
    assert len(found.grown.trees.roots) == 3 * found.rounds
    assert len(found.losses) == found.rounds + 3 < 50
    probabilities = trees.predict(backend, found.grown.trees, held_out.rows)
    loss = log_loss(held_out.answers, probabilities, sample_weight=held_out.weights)
    assert min(found.losses) == pytest.approx(loss, rel=1e-4)


@pytest.mark.parametrize(("classes", "rate", "depth"), [(2, 1.0, 1), (5, 1.0, 1), (3, 0.4, 2)])
def test_adaboost_has_scikit_learns_weights_in_every_round(backend, classes, rate, depth):
    rows, labels, weights = table(500, 6, classes)
    found = adaboost.fit(backend, rows, labels, weights, rounds=12, rate=rate, max_depth=depth)
    weak = DecisionTreeClassifier(max_depth=depth)
    oracle = AdaBoostClassifier(weak, n_estimators=12, learning_rate=rate, random_state=0).fit(
        rows, labels, weights
    )
    np.testing.assert_allclose(found.says, oracle.estimator_weights_, rtol=1e-6)
    np.testing.assert_allclose(found.errors, oracle.estimator_errors_, rtol=1e-6)
    np.testing.assert_array_equal(
        trees.predict(backend, found.grown.trees, rows).argmax(axis=1), oracle.predict(rows)
    )


def test_adaboost_stops_at_a_flawless_tree_and_is_sure_of_it(backend):
    rows, labels = np.arange(50.0)[:, None], (np.arange(50) >= 20).astype(int)
    found = adaboost.fit(backend, rows, labels, np.ones(50), rounds=9)
    assert (found.says.tolist(), found.errors.tolist()) == ([1], [0])
    np.testing.assert_allclose(
        trees.predict(backend, found.grown.trees, rows[:1]), [[100 / 101, 1 / 101]], rtol=1e-5
    )


def test_adaboost_drops_a_tree_at_chance(backend):
    with pytest.raises(DataError, match="no better than chance"):
        adaboost.fit(backend, np.ones((6, 2)), np.arange(6) % 3, np.ones(6), rounds=9)
    found = adaboost.fit(backend, np.ones((4, 2)), np.array([0, 0, 0, 1]), np.ones(4), rounds=9)
    assert found.says.tolist() == [pytest.approx(math.log(3))]
