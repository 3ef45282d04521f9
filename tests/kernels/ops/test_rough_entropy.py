import numpy as np
import pytest

from nervelane.kernels.ops.rough_entropy import Table


def by_pairs(values, labels, attributes):
    """E(B) and H(D|B), by counting for each row the rows that equal it."""
    chosen = values[:, list(attributes)]
    equal = (chosen[:, None] == chosen).all(axis=2)
    rough = np.log2(equal.sum(axis=1)).mean()
    return rough, rough - np.log2((equal & (labels[:, None] == labels)).sum(axis=1)).mean()


def reduct_by_pairs(values, labels):
    def entropy(attributes):
        return round(by_pairs(values, labels, attributes)[1], 10)

    everything, added = range(values.shape[1]), []
    while entropy(added) > entropy(everything):
        added.append(min((a for a in everything if a not in added), key=lambda a: entropy([*added, a])))
    kept = list(added)
    for attribute in added:
        if entropy(set(kept) - {attribute}) == entropy(added):
            kept.remove(attribute)
    return kept, added


def digits(*columns):
    return np.array([list(map(int, column)) for column in columns], np.uint8).T


def test_the_worked_example(backend):
    table = Table(backend, digits("00001111", "00110011", "00010111"), digits("00111110")[:, 0])
    expected = {(): (3, 0.954434), (2,): (2, 0.905639), (0, 1): (1, 0.25), (1, 2): (1.188722, 0.688722)}
    for attributes, entropies in (expected | {(0, 1, 2): (0.5, 0.25)}).items():
        assert table.entropies(table.partition(attributes)) == pytest.approx(entropies, abs=1e-6)
    reduct = table.reduce()
    assert (reduct.attributes, reduct.floor) == ([0, 1], pytest.approx(0.25))


@pytest.mark.parametrize(
    ("rows", "attributes", "bins", "given"),
    [(1, 1, 2, []), (255, 3, 8, [1]), (511, 33, 3, [4, 0, 9]), (900, 4, 2, []), (60, 300, 2, range(30))],
)
def test_entropies_match_counting_pairs(backend, rows, attributes, bins, given):
    random = np.random.default_rng(rows)
    values = (bins * random.random((rows, attributes)) ** 4).astype(np.uint8)
    labels = random.choice([0, 1, 255], rows)
    table = Table(backend, values, labels)
    partition = table.partition(given)
    assert table.entropies(partition) == pytest.approx(by_pairs(values, labels, given), abs=1e-12)
    expected = [by_pairs(values, labels, [*given, attribute])[1] for attribute in range(attributes)]
    np.testing.assert_allclose(table.with_each(partition), expected, atol=1e-12)


def test_a_segment_of_many_chunks(backend):
    values = (np.arange(20_000) % 4 == 0).astype(np.uint8)[:, None]
    table = Table(backend, values, np.arange(20_000) % 2)
    # A quarter of the rows are pure, and the rest are split one to two.
    assert table.with_each(table.partition([])) == pytest.approx([0.75 * (np.log2(3) - 2 / 3)], abs=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_reducts_match_counting_pairs(backend, seed):
    random = np.random.default_rng(seed)
    values = random.integers(2, size=(150, 10), dtype=np.uint8)
    labels = (values[:, 3] ^ values[:, 6]).astype(int) + 2 * values[:, 8]
    values[:, 1] = (labels > 1) ^ (random.random(150) < 0.1)
    if seed % 2:  # Equal rows with different labels, so that no attributes reach 0.
        values[100:], labels[145:] = values[:50], 4
    reduct = Table(backend, values, labels).reduce()
    assert (reduct.attributes, reduct.added) == reduct_by_pairs(values, labels)
    assert (reduct.floor > 0) == seed % 2
    if not seed % 2:
        assert sorted(reduct.attributes) == [3, 6, 8]
    assert Table(backend, values, labels).reduce(budget=2).added == reduct.added[:2]
