import numpy as np
import pytest
from scipy.spatial.distance import cdist

from nervelane.kernels.errors import DataError
from nervelane.kernels.ops import neighbors
from tests.support.kernels import scores
from tests.support.tables import table

SIZES = [(1, 1, 1), (129, 7, 5), (700, 33, 32), (300, 70, 70)]


def voted(backend, memory, count, queries):
    def bind(features, out):
        return neighbors.bind(backend, memory, count, features, out)

    return scores(backend, bind, queries, len(memory.says))


@pytest.mark.parametrize(("rows", "width", "count"), SIZES)
def test_the_nearest_are_those_of_brute_force_despite_an_offset(backend, rows, width, count):
    known, queries = (
        table(size, width, 1, seed)[0] + np.float32(3000) for seed, size in enumerate((rows, 67))
    )
    distances, numbers = neighbors.nearest(backend, backend.upload(known), backend.upload(queries), count)
    expected = cdist(queries, known)
    np.testing.assert_allclose(distances, np.sort(expected)[:, :count], rtol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(expected, numbers, 1), distances, rtol=1e-5)
    assert all(len(set(own)) == count for own in numbers.tolist())


@pytest.mark.parametrize(("rows", "width", "count"), SIZES[1:])
def test_the_vote_is_scaled_and_weighted_and_ties_go_to_the_first_row(backend, rows, width, count):
    known, labels, _ = table(rows, width, 35, levels=2)
    queries, scales = table(67, width, 1, seed=1, levels=2)[0], np.float32(2) ** (np.arange(width) % 2)
    memory = neighbors.Memory(
        known * scales, labels.astype(np.int32), scales.astype(np.float32), 1 / np.arange(1, 36)
    )
    memory = memory._replace(rows=memory.rows.astype(np.float32))
    near = np.argsort(cdist(queries * scales, memory.rows, "sqeuclidean"), kind="stable")[:, :count]
    votes = (np.eye(35) * memory.says)[labels[near]].sum(axis=1)
    np.testing.assert_allclose(
        voted(backend, memory, count, queries), votes / votes.sum(axis=1)[:, None], atol=1e-6
    )


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_query_that_is_not_finite_gets_no_vote(backend, value):
    memory = neighbors.Memory(
        np.eye(2, dtype=np.float32), np.arange(2, dtype=np.int32), np.ones(2, np.float32), np.ones(2)
    )
    assert np.isnan(voted(backend, memory, 1, np.array([[value, 0]]))).all()


def test_smote_is_imbalanced_learns(backend):
    from imblearn.over_sampling import SMOTE

    rows, labels, _ = table(400, 9, 4)
    found, found_labels = neighbors.smote(backend, rows, labels, 5, seed=3)
    expected, expected_labels = SMOTE(random_state=3).fit_resample(rows, labels)
    np.testing.assert_array_equal(found_labels, expected_labels)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_smote_takes_a_class_of_two_and_refuses_one_of_one(backend):
    rows, labels = np.array([[0, 0], [2, 4], *[[9, 9]] * 7]), np.array([0, 0, *[2] * 7])
    found, found_labels = neighbors.smote(backend, rows, labels)
    assert found_labels[9:].tolist() == [0] * 5
    np.testing.assert_allclose(found[9:, 1], 2 * found[9:, 0], atol=1e-6)
    assert np.all((found[9:, 0] > 0) & (found[9:, 0] < 2))
    with pytest.raises(DataError, match="two rows of every class"):
        neighbors.smote(backend, rows[1:], labels[1:])
