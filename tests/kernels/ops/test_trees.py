import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

from nervelane.kernels.ops import trees
from nervelane.kernels.ops.trees import Transform, cpu_sifting
from nervelane.kernels.ops.trees.layout import laid_out
from tests.support.kernels import CHANNEL_COUNTS, noise, scores


def flattened(estimators):
    grown = [estimator.tree_ for estimator in estimators]
    return trees.from_nodes(
        [
            trees.Nodes(
                t.children_left, t.children_right, t.feature, t.threshold, t.missing_go_to_left, t.value[:, 0]
            )
            for t in grown
        ]
    )


def with_holes(features, seed=0):
    return np.where(np.random.default_rng(seed).random(features.shape) < 0.2, np.float32(np.nan), features)


def probabilities(backend, forest, features):
    flat = flattened(forest)
    assert trees.find_fault(flat, features.shape[1]) is None
    return scores(
        backend, lambda rows, out: trees.bind(backend, flat, rows, out), features, forest.n_classes_
    )


@pytest.mark.parametrize(
    ("width", "count", "classes"),
    [*((width, 37, 4) for width in CHANNEL_COUNTS), (5, 1, 2), (5, 530, 19), (9000, 5, 3)],
)
def test_agrees_with_scikit_learn(backend, width, count, classes):
    forest = RandomForestClassifier(count, min_samples_leaf=2, random_state=0)
    forest.fit(noise(80, width), np.arange(80) % classes)
    features = noise(41, width, seed=1)
    np.testing.assert_allclose(
        probabilities(backend, forest, features), forest.predict_proba(features), atol=1e-6
    )


@pytest.mark.parametrize(("width", "count"), [(5, 1), (40, 530), (9000, 3)])
def test_one_row_at_a_time_gives_the_same_bits_in_deep_trees(backend, width, count):
    labels = np.random.default_rng(0).integers(3, size=300)
    forest = ExtraTreesClassifier(count, min_samples_leaf=2, random_state=0).fit(noise(300, width), labels)
    features = with_holes(noise(6, width, seed=1))
    singly = np.concatenate([probabilities(backend, forest, row[None]) for row in features])
    np.testing.assert_array_equal(singly, probabilities(backend, forest, features))
    np.testing.assert_allclose(singly, forest.predict_proba(features), atol=1e-6)


@pytest.mark.parametrize("sift", [cpu_sifting.sift, cpu_sifting.sift_singly], ids=["quickest", "singly"])
def test_sifting_keeps_the_order_of_leaves_and_of_splits(sift):
    for count in (1, 15, 16, 17, 70):
        given = np.random.default_rng(count).integers(-50, 50, count + cpu_sifting.SPARE, np.int32)
        links, reached, given = given.copy(), np.full(3 + len(given), 7, np.int32), given[:count]
        kept = sift(links, count, reached, 3)
        assert links[:kept].tolist() == given[given >= 0].tolist()
        assert reached[: 3 + count - kept].tolist() == [7, 7, 7, *given[given < 0]]


def test_the_larger_child_is_laid_out_next_to_its_parent():
    # A leaf, and the tree 3 -> (1, 0 -> (leaf, 2)).
    splits = np.array([[10, 0, -1, 2], [11, 1, -2, -3], [12, 2, -4, -5], [13, 3, 1, 0]], np.int32)
    roots, moved = laid_out(np.array([-6, 3], np.int32), splits)
    assert roots.tolist() == [-6, 0]
    assert moved.tolist() == [[13, 3, 3, 1], [10, 0, -1, 2], [12, 2, -4, -5], [11, 1, -2, -3]]


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
def test_values_on_and_next_to_thresholds_reach_the_same_leaves(backend, kind):
    # Between adjacent floats, a threshold is not a float32 itself.
    values = np.float32(1000) + np.arange(200, dtype=np.float32) * np.spacing(np.float32(1000))
    forest = kind(3, bootstrap=False, random_state=0).fit(values[:, None], np.arange(200) % 3)
    on = np.concatenate([tree.tree_.threshold for tree in forest]).astype(np.float32)
    features = np.concatenate(
        [on, np.nextafter(on, np.float32(np.inf)), np.nextafter(on, np.float32(-np.inf))]
    )
    found = probabilities(backend, forest, features[:, None])
    np.testing.assert_allclose(found, forest.predict_proba(features[:, None]), atol=1e-6)


def test_missing_values_take_each_splits_own_direction(backend):
    forest = RandomForestClassifier(9, random_state=0).fit(with_holes(noise(90, 4)), np.arange(90) % 3)
    assert set(flattened(forest).missing_left) == {False, True}
    features = with_holes(noise(40, 4, seed=1), seed=1)
    np.testing.assert_allclose(
        probabilities(backend, forest, features), forest.predict_proba(features), atol=1e-6
    )


@pytest.mark.parametrize(("count", "outputs"), [(1, 1), (5, 2), (40, 37), (530, 3)])
@pytest.mark.parametrize("mean", [False, True])
def test_trees_that_each_add_one_number_to_their_own_output(backend, count, outputs, mean):
    random, features = np.random.default_rng(0), noise(7, 3, seed=1)
    kinds = [DecisionTreeRegressor(max_depth=3).fit(noise(30, 3), random.normal(size=30)) for _ in range(5)]
    picks, adds_to = random.integers(5, size=count), random.integers(outputs, size=count, dtype=np.int32)
    bias, sums = random.normal(size=outputs), np.zeros((7, outputs))
    np.add.at(sums.T, adds_to, np.array([kind.predict(features) for kind in kinds])[picks])
    margins = bias + sums / (count if mean else 1)
    flat = flattened(kinds[pick] for pick in picks)._replace(adds_to=adds_to, bias=bias, mean=mean)
    assert trees.find_fault(flat, 3) is None
    for transform, expected in zip(
        Transform, (margins, softmax(margins, axis=1), expit(margins)), strict=True
    ):
        found = trees.predict(backend, flat._replace(transform=transform), features)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_subnormal_numbers_zeros_and_infinities_compare_as_in_numpy(backend):
    values = np.array([-np.inf, -3e38, -1e-39, -1e-45, -0.0, 0.0, 1e-45, 1e-39, 1, np.inf], np.float32)
    numbers, rows = np.arange(len(values), dtype=np.int32), np.r_[values, np.nan, -np.nan].astype(np.float32)
    children, leaves = np.tile(np.int32([~1, ~0]), (len(values), 1)), np.float32([[0], [1]])
    stumps = trees.Trees(
        numbers, 0 * numbers, values, children, leaves, None, numbers, 0.0 * numbers, mean=False
    )
    np.testing.assert_array_equal(trees.predict(backend, stumps, rows[:, None]), rows[:, None] <= values)


def test_huge_margins_stay_probabilities(backend):
    flat = flattened([DecisionTreeRegressor().fit([[0], [1]], [-1e30, 1e30])])
    flat = flat._replace(adds_to=np.ones(1, np.int32), bias=np.zeros(2), transform=Transform.SOFTMAX)
    np.testing.assert_array_equal(trees.predict(backend, flat, np.array([[0], [1]])), np.eye(2))


@pytest.mark.parametrize("rows", [0, 1, 10, 23])
def test_predict_takes_any_number_of_rows_in_batches(backend, rows, monkeypatch):
    monkeypatch.setattr(trees, "_BATCH_VALUES", 70)
    forest = RandomForestClassifier(3, random_state=0).fit(noise(50, 4), np.arange(50) % 3)
    features = np.asfortranarray(noise(23, 4, seed=1), np.float64)
    found = trees.predict(backend, flattened(forest), features[:rows])
    np.testing.assert_allclose(found, forest.predict_proba(features)[:rows], atol=1e-6)


def test_trees_that_are_a_single_leaf(backend):
    forest = RandomForestClassifier(2, bootstrap=False).fit(np.zeros((4, 3)), [0, 1, 1, 1])
    np.testing.assert_allclose(probabilities(backend, forest, noise(1, 3)), [[0.25, 0.75]])


@pytest.mark.parametrize(
    ("roots", "feature", "children", "words"),
    [
        ([0], [0, 3], [[1, -1], [-1, -2]], "feature"),
        ([0], [0, -1], [[1, -1], [-1, -2]], "feature"),
        ([0], [0, 0], [[2, -1], [-1, -2]], "outside"),
        ([0], [0, 0], [[1, -1], [-1, -3]], "outside"),
        ([2], [0, 0], [[1, -1], [-1, -2]], "outside"),
        ([0], [0, 0], [[1, -1], [0, -2]], "cycle"),
        ([0], [0, 0], [[1, -1], [1, -2]], "cycle"),
    ],
)
def test_unsafe_trees_are_found(roots, feature, children, words):
    flat = trees.Trees(np.array(roots), np.array(feature), np.zeros(2), np.array(children), np.eye(2))
    assert words in trees.find_fault(flat, width=3)


@pytest.mark.parametrize(
    ("columns", "adds_to", "words"),
    [(3, None, "leaves"), (2, [0], "leaves"), (1, [2], "output"), (1, [-1], "output"), (1, [0, 0], "output")],
)
def test_leaves_that_do_not_fit_the_outputs_are_found(columns, adds_to, words):
    none = np.zeros(0, np.int32)
    flat = trees.Trees(np.array([-1]), none, none, none, np.zeros((1, columns)), bias=np.zeros(2))
    assert words in trees.find_fault(flat._replace(adds_to=adds_to and np.array(adds_to)), width=1)
