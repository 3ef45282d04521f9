import numpy as np
import pytest
from hypothesis import given

from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import project
from nervelane.kernels.ops.intake.feeder import Feeder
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


def test_a_long_chunk_gives_the_same_bits_as_short_ones_through_a_fade(backend):
    (first, second), signal = np.random.default_rng(1).standard_normal((2, 150, 70)), noise(2510, 70)

    def bind(space, source, target):
        fader = project.Fader(space, first, source, target)
        fader.fade_to(second, 0, 1111)
        return fader.step

    long, short = (through(backend, bind, signal, outputs=150, hop=10, max_hops=n) for n in (251, 3))
    np.testing.assert_array_equal(long, short)
    np.testing.assert_allclose(long[1111:], signal[1111:] @ second.T, atol=1e-3)


@pytest.mark.parametrize("max_hops", [1, 64])
def test_a_fade_is_a_straight_line_and_a_second_one_starts_from_where_the_first_is(backend, max_hops):
    (first, second, third), signal = np.random.default_rng(1).standard_normal((3, 33, 33)), noise(100, 33)
    space = Workspace(backend, 5, 100, max_hops)
    target, faders = space.ring(33), []

    def build(source):
        faders.append(project.Fader(space, first, source, target))
        return faders[0].step

    feeder, (fader,) = Feeder(space, 33, build, live=max_hops == 1), faders
    for start, stop, change in ((0, 20, None), (20, 35, (second, 20, 30)), (35, 100, (third, 35, 23))):
        if change:
            fader.fade_to(*change)
        list(feeder.run(signal[start:stop]))
    corners = ([20, 35, 58], [first, (first + second) / 2, third])
    shares = [np.interp(np.arange(100), corners[0], row)[:, None] for row in np.eye(3)]
    expected = sum(share * (signal @ matrix.T) for share, matrix in zip(shares, corners[1], strict=True))
    np.testing.assert_allclose(backend.download(target)[:100], expected, atol=1e-3)

    feeder.restart()
    fader.restart()
    list(feeder.run(signal[:10]))
    np.testing.assert_allclose(backend.download(target)[:10], signal[:10] @ third.T, atol=1e-3)
