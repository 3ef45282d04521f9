import numpy as np
import pytest

from nervelane.kernels.ops import likeness
from tests.support.kernels import noise, per_window, windows


def signatures(x, pairs):
    own, other = x[:, :, pairs[:, 0]], x[:, :, pairs[:, 1]]
    power = (own**2).sum(axis=1)
    crossed = (own * other).sum(axis=1) / np.sqrt(power * (other**2).sum(axis=1))
    lagged = (own[:, 1:] * own[:, :-1]).sum(axis=1) / power
    level = np.log(power).mean(axis=1, keepdims=True)
    return np.hstack([level, np.log(power) - level, crossed, lagged])


@pytest.mark.parametrize(("channels", "count", "classes"), [(1, 1, 2), (8, 8, 5), (33, 16, 21), (256, 11, 3)])
@pytest.mark.parametrize("stretch", [(4, 0, False), (40, 0, True), (203, 57, False)])
def test_agrees_with_the_definitions(backend, channels, count, classes, stretch):
    (samples, lag, is_differenced), random, width = stretch, np.random.default_rng(0), 1 + 3 * count
    pairs = random.integers(channels, size=(count, 2)).astype(np.int32)
    maps, signal = random.normal(size=(classes, width + 1, width)), noise(260 + 5 * 41, channels)

    def bind(space, source, rows):
        return likeness.bind(space, likeness.Stretch(*stretch), pairs, maps, source, rows)

    found = per_window(backend, bind, signal, (width + 2 * classes,), window=260, hop=41)
    x = windows(signal, 260, 41)[:, 260 - lag - samples : 260 - lag]
    rows = signatures(np.diff(x, axis=1) if is_differenced else x, pairs)
    rows[:, 0] -= np.log(samples)
    mapped = np.einsum("wi,cio->wco", np.c_[rows, np.ones(len(rows))], maps)
    expected = np.hstack([rows, (mapped[..., 1:] ** 2).mean(axis=2), mapped[..., 0]])
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_a_flat_signal_stays_finite(backend):
    def bind(space, source, rows):
        pairs = np.array([[0, 1], [1, 0]], np.int32)
        return likeness.bind(space, likeness.Stretch(50, 0, False), pairs, np.ones((1, 8, 7)), source, rows)

    found = per_window(backend, bind, np.zeros((50, 2), np.float32), (9,), window=50, hop=50)
    np.testing.assert_allclose(found[0, :7], [np.log(likeness.FLOOR / 50), *[0] * 6], atol=1e-4)
