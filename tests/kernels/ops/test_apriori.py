import numpy as np
import pandas as pd
import pytest
from mlxtend.frequent_patterns import apriori as mlxtend_apriori

from nervelane.kernels.errors import DataError
from nervelane.kernels.ops import apriori


def found(backend, rows, min_rows, max_items=99, most_sets=10**6):
    levels = apriori.frequent_sets(backend, rows, min_rows, max_items=max_items, most_sets=most_sets)
    return [
        (tuple(items), support)
        for sets, supports in levels
        for items, support in zip(sets, supports, strict=True)
    ]


def baskets(count, items, density):
    random = np.random.default_rng(count)
    return random.random((count, items)) < density * random.uniform(0.2, 1.8, (count, 1)) * random.uniform(
        0.5, 1.5, items
    )


@pytest.mark.parametrize(
    ("count", "items", "density", "min_rows", "max_items"),
    [
        (1, 6, 1, 1, 99),
        (129, 10, 0.5, 9, 99),
        (64, 70, 0.15, 7, 99),
        (5000, 9, 0.5, 300, 3),
        (40, 3, 0.1, 40, 9),
    ],
)
def test_sets_match_mlxtend(backend, monkeypatch, count, items, density, min_rows, max_items):
    monkeypatch.setattr(apriori, "_CANDIDATES_AT_ONCE", 53)
    rows = baskets(count, items, density)
    table = mlxtend_apriori(pd.DataFrame(rows), (min_rows - 0.5) / count, max_len=max_items)
    expected = [(tuple(sorted(row.itemsets)), round(row.support * count)) for row in table.itertuples()]
    assert found(backend, rows, min_rows, max_items) == sorted(
        expected, key=lambda one: (len(one[0]), one[0])
    )


def test_the_limit_is_exact(backend):
    rows = np.ones((3, 6), bool)
    assert len(found(backend, rows, 3, most_sets=63)) == 63
    with pytest.raises(DataError, match="more than 62"):
        found(backend, rows, 3, most_sets=62)
