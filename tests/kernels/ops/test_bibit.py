from itertools import combinations

import numpy as np
import pytest

from nervelane.kernels.errors import DataError
from nervelane.kernels.ops import bibit


def found(backend, matrix, min_rows, min_columns, most=10**6, **options):
    result = bibit.biclusters(
        backend, matrix, min_rows=min_rows, min_columns=min_columns, most=most, **options
    )
    return [(tuple(np.flatnonzero(columns)), rows) for columns, rows in zip(*result, strict=True)]


def by_sets(matrix, min_rows, min_columns):
    rows = [frozenset(np.flatnonzero(row)) for row in matrix]
    patterns = {one & other for one, other in combinations(rows, 2)}
    counted = {tuple(sorted(p)): sum(p <= row for row in rows) for p in patterns if len(p) >= min_columns}
    return sorted(item for item in counted.items() if item[1] >= min_rows)


def bits(*rows):
    return np.array([[digit == "1" for digit in row] for row in rows])


def test_the_worked_examples(backend):
    matrix = bits("11100", "11010", "11001", "11100", "00111", "01111")
    expected = {(0, 1): 4, (0, 1, 2): 2, (1, 2): 3, (1, 3): 2, (1, 4): 2, (2, 3, 4): 2}
    assert dict(found(backend, matrix, 2, 2)) == expected
    assert dict(found(backend, matrix, 3, 2)) == {(0, 1): 4, (1, 2): 3}
    assert found(backend, bits("11110", "11101", "11011"), 3, 2) == []
    assert found(backend, bits("100", "010"), 2, 2) == []


@pytest.mark.parametrize(
    ("count", "columns", "density", "min_columns"),
    [(1500, 5, 0.4, 1), (70, 64, 0.25, 3), (60, 65, 0.3, 5), (50, 190, 0.12, 2), (230, 300, 0.04, 3)],
)
def test_biclusters_match_python_sets(backend, count, columns, density, min_columns):
    matrix = np.random.default_rng(count).random((count, columns)) < density
    matrix[-3:] = matrix[:3]
    expected = by_sets(matrix[:400] if columns == 5 else matrix, 3, min_columns)
    if columns == 5:  # Every pattern has occurred by then, and Python would take long over all pairs.
        expected = [(chosen, matrix[:, chosen].all(axis=1).sum()) for chosen, _ in expected]
    assert len(expected) > 10
    assert sorted(found(backend, matrix, 3, min_columns)) == expected


def test_chunks_and_workers_change_nothing(backend):
    matrix = np.random.default_rng(0).random((30, 14)) < 0.5
    whole = found(backend, matrix, 3, 2)
    assert sorted(whole) == by_sets(matrix, 3, 2)
    for memory_bytes, workers in ((0, 1), (1000, 3), (5000, 2), (20_000, 7)):
        options = {"memory_bytes": memory_bytes, "workers": workers}
        assert found(backend, matrix, 3, 2, most=len(whole), **options) == whole
        with pytest.raises(DataError):
            found(backend, matrix, 3, 2, most=len(whole) - 1, **options)
