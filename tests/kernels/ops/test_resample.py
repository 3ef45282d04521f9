import math

import numpy as np
import pytest
from scipy.signal import upfirdn

from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import resample
from nervelane.kernels.ops.intake.feeder import Feeder
from tests.support.kernels import chunks, noise


def resampled(backend, signal, hop, lower_hop, columns, max_hops=5, cut_at=()):
    space = Workspace(backend, hop, resample.reach(hop, lower_hop), max_hops)
    lower = space.beside(lower_hop, lower_hop)
    target = lower.ring(len(columns))
    feeder = Feeder(
        space,
        signal.shape[1],
        lambda ring: resample.bind(space, lower, columns, ring, target),
        live=max_hops == 1,
    )
    pieces = [
        backend.download(target)[np.arange(first * lower_hop, (first + count) * lower_hop) & lower.mask]
        for chunk in chunks(signal, cut_at)
        for first, count in feeder.run(chunk)
    ]
    return np.concatenate(pieces)


@pytest.mark.parametrize(("hop", "lower_hop"), [(8, 8), (8, 1), (20, 5), (25, 16), (205, 26)])
def test_it_is_scipys_polyphase_filter_for_any_chunking(backend, hop, lower_hop):
    signal, table = noise(12 * hop + 600 // hop * hop, 5), resample.design(hop, lower_hop)
    up, down = (size // math.gcd(hop, lower_hop) for size in (lower_hop, hop))
    found = resampled(backend, signal, hop, lower_hop, [3, 0, 4])
    expected = upfirdn(table.T.ravel(), signal[:, [3, 0, 4]].astype(float), up, axis=0)[down - 1 :: down]
    np.testing.assert_allclose(found, expected[: len(found)], atol=1e-4)
    np.testing.assert_array_equal(resampled(backend, signal, hop, lower_hop, [3, 0, 4], 1, (7, 100)), found)


def test_it_keeps_offsets_and_the_pass_band_with_its_stated_delay_and_stops_aliases(backend):
    times, lower_times = np.arange(2000) / 1000, (np.arange(260) + 1 - resample.DELAY) / 130 - 1 / 13_000
    waves = np.column_stack(
        [np.full(2000, 1e4), np.sin(2 * np.pi * 40 * times), np.sin(2 * np.pi * 75 * times)]
    )
    found = resampled(backend, waves, 100, 13, [0, 1, 2])[20:]
    np.testing.assert_allclose(found[:, 0], 1e4, rtol=1e-7)
    np.testing.assert_allclose(found[:, 1], np.sin(2 * np.pi * 40 * lower_times[20:]), atol=0.01)
    assert np.abs(found[:, 2]).max() < 10 ** (-50 / 20)
