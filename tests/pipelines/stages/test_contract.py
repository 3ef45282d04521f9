"""What every registered stage must do, on both back ends. A new stage needs only its entry in `CHANGES`."""

import functools
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings

from nervelane.kernels.backends import get_backend, workspace
from nervelane.pipelines import stages, train
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.eeg import SimulatedEeg
from nervelane.pipelines.stages.base import Classifier, SignalStage
from tests.support.kernels import chunks, cuts
from tests.support.models import altered, eeg, recipe, signal_of

FOREST = ({"trees": 5}, {"trees": 6, "max_depth": 2, "min_leaf_windows": 20})
# For each stage: its settings, and another value for every one of them.
CHANGES = {
    "filter": (
        {"highpass_hz": 8, "lowpass_hz": 30, "notch_hz": [20]},
        {"highpass_hz": 4, "lowpass_hz": 40, "order": 3, "notch_hz": [12], "notch_width_hz": 6},
    ),
    "reference": ({}, {"to": ["Cz", "oz"]}),
    "ica": (
        {"max_iterations": 20},
        {"kinds": ["heart"], "threshold": 1.0, "most_removed": 0, "max_iterations": 1},
    ),
    "repair": ({}, {}),
    "asr": ({"cutoff": 2}, {"cutoff": 30, "window_ms": 300, "delay_ms": 20, "most_directions": 1}),
    "hudgins": ({}, {"threshold": 3.0, "log": True}),
    "band_power": ({"bands_hz": [[8, 14], [14, 30]]}, {"bands_hz": [[8, 14], [14, 20]]}),
    "emg_features": (
        {"use": ["TDAR", "WAMP", "MAVSLP", "TM", "SM", "SAMPEN"]},
        {
            "use": ["RMS"],
            "threshold": 3.0,
            "wamp_threshold": 2.0,
            "ar_order": 2,
            "segments": 3,
            "tm_order": 1,
            "sm_order": 0,
            "entropy_dimension": 1,
            "entropy_tolerance": 2.0,
        },
    ),
    "bayesian_envelope": (
        {"levels": 16},
        {"levels": 9, "drift_per_s": 100, "jumps_per_s": 10, "distribution": "gauss"},
    ),
    "relative_amplitude": ({}, {}),
    "course": ({}, {"parts": 2}),
    "tangent_space": ({}, {"ridge": 0.1, "recentre": True}),
    "covariance": ({}, {}),
    "csp": ({}, {"components": 2, "shrinkage": 0.5}),
    "filter_bank_csp": (
        {"bands_hz": [[8, 14], [14, 30]]},
        {"bands_hz": [[8, 14]], "keep": 2, "components": 2, "shrinkage": 0.5},
    ),
    "mdm": ({}, {"ridge": 0.1, "calibrate": False}),
    "pick": (
        {"of": {"stage": "hudgins"}, "keep": ["Cz ZC", "oz mav"]},
        {"of": {"stage": "hudgins", "threshold": 3.0}, "keep": ["Cz WL"]},
    ),
    "fbcca": ({"frequencies_hz": [10, 12]}, {"frequencies_hz": [9, 12], "harmonics": 1, "bands": 1}),
    "flicker": (
        {"frequencies_hz": [10, 12], "filters": 1},
        {"frequencies_hz": [9, 12], "harmonics": 1, "filters": 2},
    ),
    "flicker_bands": (
        {"frequencies_hz": [10], "harmonics": 1},
        {"frequencies_hz": [9], "harmonics": 2, "width_hz": 3},
    ),
    "attended": ({}, {"penalty": 1}),
    "xdawn": ({"filters": 1}, {"filters": 2, "classes": 1, "ridge": 0.1}),
    "largest": ({}, {"sharpness": 1}),
    "lda": ({}, {"shrinkage": 0.9, "temperature": 5}),
    "logistic": ({}, {"penalty": 100, "standardize": False}),
    "random_forest": FOREST,
    "extra_trees": FOREST,
    "decision_tree": ({}, {"max_depth": 1, "min_leaf_windows": 40}),
    "gradient_boosting": (
        {"rounds": 12, "learning_rate": 1},
        {"rounds": 2, "learning_rate": 0.1, "max_depth": 1, "penalty": 9, "patience": 1},
    ),
    "adaboost": ({"rounds": 4, "max_depth": 1}, {"rounds": 2, "learning_rate": 0.3, "max_depth": 2}),
    "knn": ({}, {"neighbors": 40, "standardize": False}),
    "svm": ({}, {"cost": 30, "gamma": 0.5, "standardize": False}),
    "elm": ({"units": 9}, {"units": 20, "penalty": 0.1, "standardize": False}),
    "mlp": (
        {"units": 9, "epochs": 2},
        {
            "units": 5,
            "epochs": 3,
            "batch_windows": 9,
            "learning_rate": 0.1,
            "penalty": 9,
            "standardize": False,
        },
    ),
}
NEED_LEADS = {"eye_channels", "heart_channels"}
"""The simulated cap has no EOG or ECG. The tests of the choice of components have both."""
KINDS = {
    kind.model_fields["stage"].default: kind
    for union in (stages.AnySignalStage, stages.AnyFeatureStage, stages.AnyClassifier)
    for kind in get_args(get_args(union)[0])
    if kind not in (stages.MotorUnits, stages.Beats)
}
"""Those two need a signal with their events in it. Their own tests hold them to the same."""
TRAINING = record(SimulatedEeg(), 3)
SIGNAL = signal_of(eeg(seed=1))[:1500]

every_stage = pytest.mark.parametrize("name", KINDS)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """`SIGNAL` has 20 hops. Buffers for thousands would take longer to make than all the rest."""
    monkeypatch.setattr(workspace, "_MOST_BATCH_HOPS", 512)


def model_with(name, backend, recording=None, **changes):
    stage = {"stage": name, **CHANGES[name][0], **changes}
    parts = {
        "signal": [{"stage": "filter", "highpass_hz": 2}],
        "features": [{"stage": "band_power", "bands_hz": [[2, 14]]}],
    }
    if name == "largest":
        parts["features"] = [{"stage": "fbcca", "frequencies_hz": [10, 12]}]
    if name == "attended":
        parts["features"].insert(0, {"stage": "fbcca", "frequencies_hz": [10, 12]})
    if name == "mdm":
        parts["features"] = [{"stage": "covariance"}]
    if issubclass(KINDS[name], Classifier):
        parts["classifiers"] = [stage, {"stage": "lda", "shrinkage": 0.5}]
    elif issubclass(KINDS[name], SignalStage):
        parts["signal"].append(stage)
    else:
        parts["features"].append(stage)
    return train(recipe(window_ms=500, hop_ms=300, **parts), [recording or TRAINING], backend=backend.name)


plain_model = functools.cache(model_with)


def decoded(model, backend, signal=SIGNAL):
    """The features and probabilities of the full windows."""
    decoder = Decoder(model, backend, live=False)
    probabilities = decoder.decode([signal])
    return backend.download(decoder.features)[1 : len(probabilities)], probabilities[1:]


@every_stage
def test_any_chunking_and_the_live_graph_give_the_same_bits(backend, name):
    model = plain_model(name, backend)
    _, whole = decoded(model, backend)
    decoders = [Decoder(model, backend, live=live) for live in (True, False)]

    @settings(max_examples=8)
    @given(cut_at=cuts(len(SIGNAL)))
    def check(cut_at):
        for decoder in decoders:
            np.testing.assert_array_equal(decoder.decode(chunks(SIGNAL, cut_at))[1:], whole)

    check()


@every_stage
def test_it_is_causal(backend, name):
    model, other_future = plain_model(name, backend), np.vstack([SIGNAL[:750], -3 * SIGNAL[750:]])
    first, second = (decoded(model, backend, signal)[0] for signal in (SIGNAL, other_future))
    np.testing.assert_array_equal(first[:9], second[:9])
    assert not np.array_equal(first[9], second[9])


@every_stage
def test_the_same_seed_gives_the_same_file_and_it_loads(backend, name):
    model = plain_model(name, backend)
    loaded = from_bytes(to_bytes(model_with(name, backend)))
    assert to_bytes(loaded) == to_bytes(model)
    np.testing.assert_array_equal(decoded(loaded, backend)[1], decoded(model, backend)[1])


@every_stage
def test_flat_channels_stay_finite_in_training_and_in_use(backend, name):
    signal = signal_of(TRAINING).copy()
    signal[:, 3] = 7.0
    for model in (plain_model(name, backend), model_with(name, backend, altered(TRAINING, signal))):
        for used in (signal[:600], np.zeros_like(SIGNAL)):
            features, probabilities = decoded(model, backend, used)
            assert np.isfinite(features).all()
            np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)


@every_stage
def test_every_setting_changes_the_result(name):
    cpu = get_backend("cpu")
    changes = CHANGES[name][1] | ({"weight": 3} if issubclass(KINDS[name], Classifier) else {})
    assert set(changes) == set(KINDS[name].model_fields) - {"stage"} - NEED_LEADS
    _, plain = decoded(plain_model(name, cpu), cpu)
    for setting, value in changes.items():
        assert not np.allclose(decoded(model_with(name, cpu, **{setting: value}), cpu)[1], plain), setting


@pytest.mark.gpu
@every_stage
def test_the_back_ends_agree(name):
    cpu, cuda = get_backend("cpu"), get_backend("cuda")
    model = model_with(name, cuda)
    (features, probabilities), (expected_features, expected) = decoded(model, cuda), decoded(model, cpu)
    np.testing.assert_allclose(features, expected_features, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(probabilities, expected, atol=1e-3)
