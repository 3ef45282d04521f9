import numpy as np
import pytest
from hypothesis import given

from nervelane.kernels import project
from tests.support.kernels import CHANNEL_COUNTS, cuts, noise, through


def projected(backend, matrix, signal, **how):
    def bind(space, source, target):
        return project.bind(space, matrix, source, target)

    return through(backend, bind, signal, outputs=len(matrix), **how)


@pytest.mark.parametrize(
    ("inputs", "outputs"), [*((count, count) for count in CHANNEL_COUNTS), (300, 5), (3, 70)]
)
def test_agrees_with_numpy(backend, inputs, outputs):
    matrix, signal = np.random.default_rng(1).standard_normal((outputs, inputs)), noise(85, inputs)
    expected = signal.astype(np.float64) @ matrix.T
    np.testing.assert_allclose(
        projected(backend, matrix, signal), expected, atol=2e-6 * np.abs(expected).max()
    )


@given(cut_at=cuts(100))
def test_any_chunking_gives_the_same_bits(backend, cut_at):
    matrix, signal = np.random.default_rng(1).standard_normal((33, 33)), noise(100, 33)
    whole = projected(backend, matrix, signal, hop=10, max_hops=1)
    np.testing.assert_array_equal(projected(backend, matrix, signal, cut_at=cut_at), whole)
