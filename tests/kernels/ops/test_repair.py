import numpy as np
import pytest

from nervelane.kernels.ops.repair import Patch
from tests.support.kernels import noise, through


@pytest.mark.parametrize(
    ("channels", "columns"), [(7, []), (7, [6]), (70, [0, 33, 69]), (256, list(range(8)))]
)
@pytest.mark.parametrize("max_hops", [1, 64])
def test_agrees_with_numpy(backend, channels, columns, max_hops):
    random, signal = np.random.default_rng(0), noise(45, channels)
    weights, filling = (
        random.standard_normal((len(columns), channels)),
        random.standard_normal((len(columns), 11)),
    )

    def bind(space, source, target):
        patch = Patch(space, 11, source, target)
        patch.estimate(columns, weights, filling)
        return patch.step

    expected = signal.astype(np.float64)
    expected[:, columns] = signal @ weights.T + filling.T[np.arange(45) % 11]
    np.testing.assert_allclose(through(backend, bind, signal, hop=9, max_hops=max_hops), expected, atol=2e-3)
