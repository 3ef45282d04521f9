import numpy as np
import pytest
from scipy.ndimage import maximum_filter1d
from sklearn.cluster import KMeans

from nervelane.kernels.ops import pulses
from tests.support.kernels import noise

REACH, SAMPLES = 6, 2503
BINS = SAMPLES // (REACH + 1)


def trains_of(backend, count, seed=0):
    """On the back end, and as lists of samples."""
    random = np.random.default_rng(seed)
    places = (np.arange(BINS) * (REACH + 1) + random.integers(0, REACH + 1, (count, BINS))).astype(np.int32)
    chosen = (random.random((count, BINS)) < 0.2) & (places > 40) & (places < SAMPLES - 40)
    weights = (chosen / chosen.sum(axis=1, keepdims=True)).astype(np.float32)
    return pulses.Trains(*map(backend.upload, (places, weights))), [*map(np.compress, chosen, places)]


@pytest.mark.parametrize(("channels", "delays", "count"), [(8, 1, 1), (8, 5, 3), (64, 16, 40), (24, 4, 16)])
def test_sources_are_the_filters_products_with_the_latest_samples(backend, channels, delays, count):
    signal, filters = noise(SAMPLES, channels, scale=1), noise(count, delays * channels, 1, scale=0.1)
    found = pulses.sources(backend, pulses.prepared(backend, backend.upload(signal)), backend.upload(filters))
    rows = np.array([signal[end - delays : end].ravel() for end in range(delays, SAMPLES + 1)], np.float64)
    expected = np.vstack([np.zeros((delays - 1, count)), rows @ filters.T])
    np.testing.assert_allclose(backend.download(found), expected, atol=3e-3 * expected.std())


def test_whitening_whitens(backend):
    covariance = np.cov(noise(500, 33).T)
    matrix = backend.download(pulses.whitening(backend, backend.upload(covariance)))
    np.testing.assert_allclose(matrix @ covariance @ matrix.T, np.eye(33), atol=1e-5)


@pytest.mark.parametrize("columns", [1, 33])
def test_peaks_are_the_highest_within_reach(backend, columns):
    values = noise(SAMPLES, columns)
    heights, places = map(backend.download, pulses.peaks(backend, backend.upload(values), REACH, 14))
    is_peak = (values == maximum_filter1d(values, 2 * REACH + 1, axis=0)) & (values > 0)
    is_peak[:14] = is_peak[(SAMPLES - 14) // 7 * 7 :] = False
    for column, (own, at) in enumerate(zip(heights, places, strict=True)):
        assert at[own > 0].tolist() == np.flatnonzero(is_peak[:, column]).tolist()
        assert own[own > 0].tolist() == values[is_peak[:, column], column].tolist()


def test_choosing_takes_out_a_filters_flattery_and_splits_as_k_means_does(backend):
    trains, _ = trains_of(backend, 3)
    taught, random = backend.download(trains.weights), np.random.default_rng(1)
    plain = np.where(
        taught > 0, random.normal(6, 0.5, taught.shape), random.uniform(-1, 2, taught.shape).clip(0)
    )
    own, sizes = random.uniform(50, 90, SAMPLES), np.array([1.0, 2, 3])
    flattered = plain * (1 - taught) + taught * own[backend.download(trains.places)] / sizes[:, None]

    def chosen(count):
        heights, *others = (backend.upload(each.astype(np.float32)) for each in (flattered, own, sizes))
        found = pulses.choose(backend, heights, trains.places, trains, *others, count)
        np.testing.assert_allclose(backend.download(heights), plain, atol=1e-5)
        return map(backend.download, found)

    weights, _ = chosen(17)
    np.testing.assert_allclose(weights, (plain >= np.sort(plain)[:, -17:-16]) / 17, rtol=1e-6)
    weights, scores = chosen(0)
    np.testing.assert_allclose(weights, taught, rtol=1e-6)
    for row, (cut, silhouette, count) in zip(plain**2, scores, strict=True):
        low, high = np.sort(KMeans(2, random_state=0).fit(row[row > 0, None]).cluster_centers_[:, 0])
        near, far = (np.sum((row[row > cut**2] - centre) ** 2) for centre in (high, low))
        assert (cut**2, silhouette, count) == pytest.approx(
            ((low + high) / 2, 1 - near / far, sum(row > 9)), 1e-4
        )


@pytest.mark.parametrize("channels", [1, 24])
def test_means_and_peeling(backend, channels):
    signal, (trains, samples) = noise(SAMPLES, channels), trains_of(backend, 5)
    shapes = pulses.means(backend, backend.upload(signal), trains, 9, 25)
    expected = np.array([signal[own[:, None] + np.arange(-9, 16)].mean(axis=0) for own in samples])
    np.testing.assert_allclose(backend.download(shapes), expected.reshape(5, -1), atol=1e-4)
    rest = pulses.peeled(backend, backend.upload(signal), trains, shapes, 9, REACH)
    for shape, own in zip(expected, samples, strict=True):
        np.subtract.at(signal, own[:, None] + np.arange(-9, 16), shape)
    np.testing.assert_allclose(backend.download(rest), signal, atol=1e-3)


def test_shared_pulses_are_counted_at_the_best_lag(backend):
    trains, samples = trains_of(backend, 4)

    def common(one, other):
        return max(np.sum(np.abs(np.subtract.outer(one, other) - lag) <= 1) for lag in range(-19, 20))

    expected = [[common(one, other) for other in samples] for one in samples]
    assert backend.download(pulses.shared(backend, trains, REACH, 20)).tolist() == expected
