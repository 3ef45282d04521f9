import numpy as np
import pytest
from scipy.ndimage import maximum_filter1d
from scipy.signal import lfilter

from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.firings import Separator
from nervelane.kernels.ops.intake.feeder import Feeder
from tests.support.kernels import noise


@pytest.mark.parametrize("max_hops", [1, 7])
@pytest.mark.parametrize(
    ("channels", "delays", "hop", "reach"), [(1, 1, 1, 3), (7, 9, 50, 5), (256, 8, 21, 40)]
)
def test_agrees_with_the_definitions(backend, channels, delays, hop, reach, max_hops):
    window, units = 300, 3
    signal, filters = (
        noise(700 // hop * hop, channels),
        noise(units * delays, channels, 1).reshape(units, delays, -1),
    )
    sources = np.array(
        [sum(map(lfilter, own[::-1].T, [1] * channels, signal.T.astype(float))) for own in filters]
    )
    sizes = np.quantile(sources, 0.97, axis=1)
    filters, sources = filters / sizes[:, None, None], sources / sizes[:, None]
    fires = (sources > 1) & (sources == maximum_filter1d(sources, 2 * reach + 1, mode="constant"))
    taper, space, made = np.linspace(1, 2, window - 2 * reach), Workspace(backend, hop, window, max_hops), []
    features = space.rows(units + 1)

    def build(source):
        made.append(Separator(space, filters, reach, taper, source, features, 1))
        return made[0].step

    feeder, found, rates = Feeder(space, channels, build, live=max_hops == 1), np.zeros(fires.shape, int), []
    for first, count in feeder.run(signal):
        hops, own, slots = np.nonzero(made[0].ages[:count])
        np.add.at(found, (own, (first + hops + 1) * hop - 1 - made[0].ages[hops, own, slots]), 1)
        rates += backend.download(features)[:count, 1:].tolist()
    assert fires.sum() > 10
    np.testing.assert_array_equal(found[:, :-reach], fires[:, :-reach])
    padded = np.pad(fires, ((0, 0), (window, 0)))
    seen = np.array(
        [padded[:, end + reach : end + window - reach] for end in range(hop, len(signal) + 1, hop)]
    )
    np.testing.assert_allclose(rates, seen @ taper * (seen.sum(axis=2) > 1), rtol=1e-5)
