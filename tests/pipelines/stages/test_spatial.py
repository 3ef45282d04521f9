"""CSP, filter-bank CSP and the minimum distance to the mean, against pyRiemann and MNE."""

import functools

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

from nervelane.kernels.learners import csp
from nervelane.pipelines import RecipeError, Recording, evaluate, train
from nervelane.pipelines.decoding.decoder import Decoder
from tests.support.kernels import windows
from tests.support.models import recipe

RATE_HZ, WINDOW, CHANNELS = 100, 100, 6


@functools.cache
def rhythms(classes, seed=0):
    """Mixed noise sources. In trials of one window, each class adds 10 Hz to a source of its own."""
    random, labels = np.random.default_rng(seed), np.arange(12 * classes) % classes
    sources = random.normal(size=(len(labels), WINDOW, CHANNELS))
    waves = np.sin(2 * np.pi * (10 * np.arange(WINDOW) / RATE_HZ + random.random((len(labels), 1))))
    sources[np.arange(len(labels)), :, labels] += (1.5 + labels[:, None]) * waves
    return 10 * sources.reshape(-1, CHANNELS) @ np.random.default_rng(5).normal(
        size=(CHANNELS, CHANNELS)
    ), labels


def recorded(signal, labels):
    return Recording.from_array(signal, rate_hz=RATE_HZ, labels=np.repeat(labels, WINDOW).astype(str))


def fitted(backend, signal, labels, feature, classifier=None):
    """The model, and its features and probabilities for the same signal."""
    parts = {"signal": [], "features": [feature], "classifiers": [classifier or {"stage": "lda"}]}
    model = train(
        recipe(window_ms=1000, hop_ms=1000, **parts), [recorded(signal, labels)], backend=backend.name
    )
    decoder = Decoder(model, backend, live=False)
    probabilities = decoder.decode([signal.astype(np.float32)])
    return model, backend.download(decoder.features)[: len(labels)], probabilities


def covariances_of(signal):
    return np.array([np.cov(window.T, bias=True) for window in windows(signal, WINDOW, WINDOW)])


def pyriemanns_csp(signal, labels, components):
    from pyriemann.spatialfilters import CSP

    return CSP(components, ajd_method="ajd_pham").fit_transform(covariances_of(signal), labels)


def assert_equal_but_for_scale(found, expected, atol=2e-3):
    """A filter's scale only shifts its log variance."""
    np.testing.assert_allclose(found - found.mean(axis=0), expected - expected.mean(axis=0), atol=atol)


@pytest.mark.parametrize("classes", [2, 4])
def test_csp_is_pyriemanns(backend, classes):
    signal, labels = rhythms(classes)
    _, features, _ = fitted(backend, signal, labels, {"stage": "csp"})
    assert_equal_but_for_scale(features, pyriemanns_csp(signal, labels, 4), atol=0.01)


def test_shrinkage_is_mnes():
    from mne.decoding import CSP

    signal, labels = rhythms(2)
    epochs = windows(signal, WINDOW, WINDOW).transpose(0, 2, 1)
    epochs -= epochs.mean(axis=2, keepdims=True)
    means = np.array([covariances_of(signal)[labels == label].mean(axis=0) for label in (0, 1)])
    expected = CSP(3, reg=0.2, log=True).fit_transform(epochs, labels)
    assert_equal_but_for_scale(np.log((csp.fit(means, 3, 0.2) @ epochs).var(axis=2)), expected)


def test_csp_works_within_the_rank_and_says_so(backend):
    signal, labels = rhythms(2)
    deficient = np.c_[signal[:, :4], -signal[:, :4].sum(axis=1), np.full(len(signal), 7.0)]
    model, features, _ = fitted(backend, deficient, labels, {"stage": "csp", "components": 5})
    assert_equal_but_for_scale(features[:, :4], pyriemanns_csp(signal[:, :4], labels, 4))
    assert np.ptp(features[:, 4]) == 0
    assert "rank is 4" in model.describe()["warnings"][0]


def test_the_filter_bank_is_csp_in_each_band_and_keeps_the_telling_one(backend):
    (signal, labels), bands = rhythms(2), [[20, 30], [7, 13], [32, 45]]
    bank = {"stage": "filter_bank_csp", "bands_hz": bands, "components": 2}
    _, features, _ = fitted(backend, signal, labels, bank)
    for index, (low_hz, high_hz) in enumerate(bands):
        sos = [
            butter(6, edge, kind, fs=RATE_HZ, output="sos")
            for edge, kind in ((low_hz, "high"), (high_hz, "low"))
        ]
        expected = pyriemanns_csp(sosfilt(np.vstack(sos), signal, axis=0), labels, 2)
        assert_equal_but_for_scale(features[:, 2 * index : 2 * index + 2], expected)
    model, kept, _ = fitted(backend, signal, labels, bank | {"keep": 2})
    assert sorted(model.describe()["fits"][0]["chosen"]) == ["CSP 1 7-13 Hz", "CSP 2 7-13 Hz"]
    np.testing.assert_array_equal(np.sort(kept), np.sort(features[:, 2:4]))
    assert Decoder(model, backend, live=False).settle > 10


def test_mdm_is_pyriemanns(backend):
    from pyriemann.classification import MDM

    signal, labels = rhythms(3)
    mdm = {"stage": "mdm", "ridge": 0.01, "calibrate": False}
    _, features, found = fitted(backend, signal, labels, {"stage": "covariance"}, mdm)
    matrices = covariances_of(signal)
    np.testing.assert_allclose(features, matrices[:, *np.triu_indices(CHANNELS)], rtol=1e-4, atol=1e-3)
    matrices += 0.01 * np.trace(matrices, axis1=1, axis2=2)[:, None, None] / CHANNELS * np.eye(CHANNELS)
    np.testing.assert_allclose(found, MDM().fit(matrices, labels).predict_proba(matrices), rtol=2e-3)
    model, _, _ = fitted(backend, signal, labels, {"stage": "covariance"}, {"stage": "mdm"})
    assert evaluate(model, [recorded(*rhythms(3, seed=1))], backend=backend.name).balanced_accuracy > 0.95


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"features": [{"stage": "csp", "components": 7}]}, "only 6 channels"),
        ({"features": [{"stage": "filter_bank_csp", "bands_hz": [[8, 50]]}]}, "below half the rate"),
        ({"features": [{"stage": "filter_bank_csp", "bands_hz": [[8, 4]]}]}, "must rise"),
        ({"features": [{"stage": "filter_bank_csp", "keep": 37}]}, "at most the 36"),
        ({"classifiers": [{"stage": "mdm"}]}, "only feature stage must be"),
    ],
)
def test_what_cannot_work_is_refused(parts, message):
    with pytest.raises(RecipeError, match=message):
        train(recipe(**parts), [recorded(*rhythms(2))], backend="cpu")
