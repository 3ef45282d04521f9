import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils.class_weight import compute_sample_weight

from nervelane.kernels.errors import DataError
from nervelane.kernels.learners import cascade
from nervelane.kernels.ops import trees


def examples(count, seed=0):
    """Rest, a strong kind and a weak one, in groups of ten."""
    kinds = np.arange(count) // 10 % 3
    rows = (
        np.random.default_rng(seed).normal(size=(count, 3))
        + np.array([[0, 0, 0], [3, 2, 0], [0, 1, 1.5]])[kinds]
    )
    return rows.astype(np.float32), kinds, np.arange(count) // 10


def test_it_equals_a_cascade_of_scikit_learns_adaboost(backend):
    rows, kinds, groups = examples(600)
    new, wanted, passing, expected = examples(60, seed=1)[0], kinds > 0, np.ones(600, bool), []
    halves = groups // 3 % 2  # Each kind's groups alternate.

    def votes(model, some):
        says = model.estimator_weights_
        return (
            sum(say * (2 * stump.predict(some) - 1) for say, stump in zip(says, model, strict=True))
            / says.sum()
        )

    for stage, rounds in enumerate((2, 3), 1):
        held_out, margins = np.full(600, -np.inf), 0
        for half in (0, 1):
            seen, unseen = passing & (halves == half), passing & (halves != half)
            model = AdaBoostClassifier(n_estimators=rounds, random_state=0)
            model.fit(rows[seen], wanted[seen].astype(int), compute_sample_weight("balanced", wanted[seen]))
            judged = unseen | passing & ~wanted
            held_out[judged] = np.maximum(held_out[judged], votes(model, rows[judged]))
            margins += votes(model, new) / 2
        needed = int(np.ceil(200 * 0.5 ** (stage / 2)))
        threshold = min(np.sort(held_out[kinds == kind])[-needed] for kind in (1, 2))
        passing &= held_out >= threshold - 1e-4
        expected.append(margins - threshold)
    stumps = cascade.fit(backend, rows, kinds, groups, rounds=(2, 3), recall=0.5)
    np.testing.assert_allclose(trees.predict(backend, stumps, new), np.transpose(expected), atol=2e-4)


def test_the_weakest_kind_keeps_its_recall_on_new_rows(backend):
    stumps = cascade.fit(backend, *examples(1800), rounds=(4, 8), recall=0.8)
    rows, kinds, _ = examples(900, seed=1)
    passes = (trees.predict(backend, stumps, rows) >= 0).all(axis=1)
    assert passes[kinds == 2].mean() > 0.75
    assert passes[kinds == 0].mean() < 0.5


def test_it_ends_when_nothing_is_left_to_reject(backend):
    rows, kinds, groups = examples(120)
    stumps = cascade.fit(
        backend, rows + 100 * np.float32(kinds > 0)[:, None], kinds, groups, rounds=(3, 3), recall=1
    )
    assert (stumps.outputs, len(stumps.roots)) == (1, 2)


def test_a_side_in_one_group_leaves_nothing_to_hold_out(backend):
    with pytest.raises(DataError, match="two groups"):
        cascade.fit(backend, *examples(30), rounds=(2,), recall=0.9)
