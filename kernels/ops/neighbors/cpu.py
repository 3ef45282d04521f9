import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled


@compiled("void(f4[:, ::1], f4[:, ::1], i4[::1], f4[::1], f8[::1], f4[:, ::1], f4[::1], i8[::1], i8)")
def _vote(
    features: Array,
    columns: Array,
    labels: Array,
    scales: Array,
    says: Array,
    scores: Array,
    distances: Array,
    best: Array,
    hops: int,
) -> None:
    for window in range(hops):
        distances.fill(0)
        for feature in range(len(columns)):
            value = features[window, feature] * scales[feature]
            for row in range(len(distances)):
                difference = value - columns[feature, row]
                distances[row] += difference * difference
        for row in range(len(distances)):
            place = min(row, len(best))
            while place > 0 and distances[row] < distances[best[place - 1]]:
                if place < len(best):
                    best[place] = best[place - 1]
                place -= 1
            if place < len(best):
                best[place] = row
        unless_finite = distances[best[0]] - distances[best[0]]
        for target in range(len(says)):
            its = total = 0.0
            for row in best:
                total += says[labels[row]]
                its += says[target] if labels[row] == target else 0.0
            scores[window, target] = its / total + unless_finite


def bind(
    rows: Array, labels: Array, scales: Array, says: Array, neighbors: int, features: Array, scores: Array
) -> Step:
    columns, distances, best = rows.T.copy(), np.zeros(len(rows), np.float32), np.zeros(neighbors, np.int64)
    return lambda hops: _vote(features, columns, labels, scales, says, scores, distances, best, hops)


def nearest(rows: Array, queries: Array, neighbors: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    from sklearn.neighbors import NearestNeighbors

    # Its distances come from dot products, which cancel when the features have large offsets.
    centre = rows.mean(axis=0, dtype=np.float64)
    search = NearestNeighbors(n_neighbors=neighbors, algorithm="brute").fit(rows - centre)
    distances, numbers = search.kneighbors(queries - centre)
    return distances.astype(np.float32), numbers
