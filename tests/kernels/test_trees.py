import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from nervelane.kernels import trees
from nervelane.pipelines.stages.forest import flatten_forest
from tests.support.kernels import CHANNEL_COUNTS, noise, scores


def probabilities(backend, forest, features):
    flat = flatten_forest(forest)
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
    features = noise(11, width, seed=1)
    np.testing.assert_allclose(
        probabilities(backend, forest, features), forest.predict_proba(features), atol=1e-6
    )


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
