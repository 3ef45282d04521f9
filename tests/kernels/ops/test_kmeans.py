import numpy as np
import pytest
from sklearn.cluster import KMeans

from nervelane.kernels.ops import kmeans


def blobs(rows, width, clusters, seed=0, spread=1.0):
    random = np.random.default_rng(seed)
    truth = random.integers(clusters, size=rows)
    centres = 4 * random.standard_normal((clusters, width))
    return (centres[truth] + spread * random.standard_normal((rows, width)) + 300).astype(np.float32), truth


def lloyd(rows, centres, iterations):
    """In float64, from the definition."""
    rows, centres = rows.astype(float), centres.astype(float)
    for step in range(iterations + 1):
        distances = ((rows[:, None] - centres) ** 2).sum(axis=2)
        labels = distances.argmin(axis=1)
        if step < iterations:
            centres = np.array([rows[labels == cluster].mean(axis=0) for cluster in range(len(centres))])
    return centres, labels, distances.min(axis=1).sum()


@pytest.mark.parametrize(
    ("count", "width", "clusters"), [(50, 1, 1), (300, 3, 5), (129, 40, 7), (700, 9, 240)]
)
def test_steps_match_the_definition(backend, count, width, clusters):
    rows, _ = blobs(count, width, 6)
    found = kmeans.cluster(backend, rows, [rows[:clusters]], max_iterations=4, tolerance=0)
    centres, labels, inertia = lloyd(rows, rows[:clusters], 4)
    assert found.labels.tolist() == labels.tolist()
    np.testing.assert_allclose(found.centres, centres, atol=1e-3)
    assert found.inertia == pytest.approx(inertia, rel=1e-4)


@pytest.mark.parametrize("tolerance", [0, 1e-2])
def test_stopping_and_empty_clusters_match_scikit_learn(backend, tolerance):
    rows, _ = blobs(400, 4, 3, spread=3)
    start = rows[:5].copy()
    start[2] += 1000
    found = kmeans.cluster(backend, rows, [start], tolerance=tolerance)
    expected = KMeans(5, init=start, n_init=1, tol=tolerance).fit(rows.astype(float))
    assert (found.iterations, found.labels.tolist()) == (expected.n_iter_, expected.labels_.tolist())


def test_the_best_start_recovers_planted_clusters(backend):
    rows, truth = blobs(300, 8, 6, spread=0.3)
    poor = rows[truth == 0][:6]
    found = kmeans.cluster(backend, rows, [poor, *kmeans.starts(rows, 6, 2, seed=0), poor])
    assert len(set(zip(found.labels, truth, strict=True))) == len(set(found.labels)) == 6


def test_fewer_distinct_rows_than_clusters(backend):
    rows = np.tile(np.array([[1, 2], [5, 6]], np.float32), (10, 1))
    found = kmeans.cluster(backend, rows, kmeans.starts(rows, 4, 1, seed=0))
    np.testing.assert_array_equal(found.centres[found.labels], rows)
    assert found.iterations < 5
