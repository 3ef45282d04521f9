import numba
import numpy as np
import pytest

from nervelane.kernels.backends.cpu_lanes import LANES, load, narrow, store, where, wide


@numba.njit
def _mixed(values, results):
    for column in range(0, values.shape[1], LANES):
        x, y = load(values, (0, column)), load(values, (1, column))
        store(results, (0, column), (x * y + x) / y - 2)
        store(results, (1, column), wide(x) * y + x)
        store(results, (2, column), where((x > 0) & (x >= y) | (y < -1), abs(y), 0.5))
        store(results, (3, column), max(x, y) - min(x, y) + narrow(x == y))


@pytest.mark.parametrize("columns", [1, LANES - 1, LANES, 2 * LANES + 1])
def test_lanes_round_as_numpy_does_and_write_nothing_past_a_row(columns):
    x, y = values = np.random.default_rng(columns).standard_normal((2, columns), np.float32)
    y[0] = x[0]
    results = np.full((4 + LANES, columns), 7.0)
    _mixed(values, results)
    expected = [
        (x * y + x) / y - 2,
        x.astype(np.float64) * y + x,
        np.where((x > 0) & (x >= y) | (y < -1), abs(y), 0.5),
        np.maximum(x, y) - np.minimum(x, y) + (x == y),
    ]
    np.testing.assert_array_equal(results[:4], expected)
    assert (results[4:] == 7).all()
