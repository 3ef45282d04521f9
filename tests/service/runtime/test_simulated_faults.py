"""A few hundred of the faults that benchmarks/simulated_faults.py has ten thousand of."""

from collections import Counter

import pytest

from tests.support.faults.planted import PLANTED
from tests.support.faults.trial import FAULTS, tried


def test_no_promise_is_broken():
    totals = Counter()
    for seed in range(8):
        counts, broken = tried(seed, 25)
        totals += counts
        assert broken == []
    assert (
        min(totals[kind] for kind in FAULTS) > 5 and min(totals["commands"], totals["hops replayed"]) > 2000
    )


@pytest.mark.parametrize("promise", PLANTED)
def test_a_planted_mistake_is_caught(promise):
    with PLANTED[promise]():
        assert any(each[0] == promise for seed in range(8) for each in tried(seed, 10)[1])
