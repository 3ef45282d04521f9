import numpy as np
import pytest
from hypothesis import given

from nervelane.kernels.backend import in_order
from nervelane.kernels.feeder import Feeder
from nervelane.kernels.workspace import Workspace
from tests.support.kernels import CHANNEL_COUNTS, chunks, cuts, noise


def admitted(backend, signal, *, remove_offset=False, route=None, cut_at=()):
    """What reaches the back end's ring."""
    space, rings = Workspace(backend, hop=3, window=5, max_hops=4), []
    channels = signal.shape[1] if route is None else len(route[0])
    feeder = Feeder(
        space, channels, lambda ring: rings.append(ring) or in_order([]), remove_offset=remove_offset
    )
    if route is not None:
        feeder.route(*map(np.array, route))
    pieces = [
        backend.download(rings[0])[np.arange(3 * first, 3 * (first + count)) & space.mask]
        for chunk in chunks(signal, cut_at)
        for first, count in feeder.run(chunk)
    ]
    return np.concatenate(pieces), feeder


@pytest.mark.parametrize("channels", CHANNEL_COUNTS)
@given(cut_at=cuts(99))
def test_samples_arrive_whole_and_in_order(backend, channels, cut_at):
    signal = noise(99, channels)
    np.testing.assert_array_equal(admitted(backend, signal, cut_at=cut_at)[0], signal)


def test_channels_are_picked_and_scaled(backend):
    signal = noise(9, 5)
    found, _ = admitted(backend, signal, route=([4, 0], [1000.0, 1.0]))
    np.testing.assert_allclose(found, signal[:, [4, 0]] * [1000, 1], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
def test_a_large_offset_is_removed_before_narrowing(backend, dtype):
    signal = (2**31 - 1 - np.arange(9))[:, None].astype(dtype)
    np.testing.assert_array_equal(admitted(backend, signal, remove_offset=True)[0][:, 0], -np.arange(9))


def test_invalid_values_are_held_over_and_counted(backend):
    signal = np.array([[np.nan], [10], [11], [np.inf], [-1e30], [14]])
    found, feeder = admitted(backend, signal, remove_offset=True, cut_at=[3])
    assert found[:, 0].tolist() == [0, 0, 1, 1, 1, 4]
    assert feeder.invalid_count == 3
    assert feeder.invalid_share(2, 6).tolist() == [0.5]
