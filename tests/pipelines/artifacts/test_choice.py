"""Which components are removed from simulated mixtures, whose artifacts are known."""

import mne
import numpy as np
import pytest

from benchmarks.mixtures import KINDS, artifacts, mixed, rrmse, simulated_background
from nervelane.kernels.backends import get_backend
from nervelane.pipelines import read_recording
from nervelane.pipelines.artifacts.components import cleaning_matrix
from nervelane.pipelines.artifacts.excerpt import Excerpt
from nervelane.pipelines.artifacts.fit import Criteria, Fit
from nervelane.pipelines.artifacts.sensors import Sensors
from nervelane.pipelines.channels.montage import places
from nervelane.pipelines.channels.names import numbered
from tests.support.models import emg, signal_of

EIGHT = ("Fp1", "Fp2", "T7", "T8", "C3", "C4", "O1", "O2")
SIXTEEN = (*EIGHT, "F7", "F8", "F3", "F4", "Cz", "P3", "P4", "Pz")


def net(name):
    return tuple(mne.channels.make_standard_montage(name).ch_names)


def found_in(signal, channels, rate_hz, backend=None, **criteria):
    criteria = Criteria(**{"max_iterations": 60, **criteria})
    excerpt = Excerpt.of_segments([signal], rate_hz)
    return Fit(excerpt, criteria.sensors(channels), criteria, backend or get_backend("cpu"), 0).components()


def reasons(found):
    return sorted(found.reason(index) for index in found.removed_numbers)


def mixture(channels, kinds, seconds=30, rate_hz=160, seed=0):
    truth = simulated_background(channels, seconds, rate_hz, seed)
    parts = artifacts(kinds, channels, len(truth), rate_hz, seed)
    return truth, parts, mixed(truth, parts)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_named", [True, False])
def test_each_kind_is_found_with_its_map_among_eight_channels(kind, is_named):
    _, parts, signal = mixture(EIGHT, [kind])
    found = found_in(signal, EIGHT if is_named else numbered(8), 160)
    assert reasons(found) == [kind]
    scalp_map, expected = found.taken[0][:, 0], parts[kind][1]
    assert abs(scalp_map @ expected) > 0.97 * np.linalg.norm(scalp_map) * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("channels", "rate_hz", "seconds"),
    [(SIXTEEN, 1000, 20), (net("GSN-HydroCel-256"), 160, 20)],
    ids=["16", "256"],
)
def test_all_kinds_at_once_after_an_average_reference(backend, channels, rate_hz, seconds):
    truth, _, signal = (part for part in mixture(channels, KINDS, seconds, rate_hz))
    truth, signal = (each - each.mean(axis=1, keepdims=True) for each in (truth, signal))
    found = found_in(signal, channels, rate_hz, backend)
    assert reasons(found) == sorted(KINDS)
    assert (
        rrmse((signal - signal.mean(axis=0)) @ cleaning_matrix(*found.taken).T, truth)
        < rrmse(signal, truth) / 3
    )
    np.testing.assert_allclose(found.unmixing @ found.mixing, np.eye(len(found)), atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_signal_without_artifacts_is_left_alone(seed):
    channels, rate_hz, seconds = (EIGHT, SIXTEEN)[seed % 2], (128, 250, 500)[seed % 3], (10, 40)[seed // 3]
    signal = simulated_background(channels, seconds, rate_hz, seed)
    assert reasons(found_in(signal, channels, rate_hz)) == []


def test_a_look_to_the_side_is_the_eyes():
    truth, random = simulated_background(SIXTEEN, 40, 128, 0), np.random.default_rng(0)
    gaze = np.repeat(random.uniform(-80, 80, 40), 128)
    right, front = places(SIXTEEN).T
    assert reasons(found_in(truth + np.outer(gaze, right * np.exp(2 * front - 1.3)), SIXTEEN, 128)) == ["eye"]


def test_leads_find_what_is_too_faint_to_be_found_alone_whatever_their_names_and_sizes():
    truth, parts, _ = mixture(SIXTEEN, ["eye", "heart"])
    signal = truth + 0.1 * mixed(0, parts)
    assert reasons(found_in(signal, numbered(16), 160)) == []
    signal = np.column_stack([signal, parts["eye"][0], 1e-3 * parts["heart"][0]])
    assert reasons(found_in(signal, (*numbered(16), "VEOG", "EKG"), 160)) == ["eye", "heart"]
    named = {"eye_channels": ["x1"], "heart_channels": ["x2"]}
    assert reasons(found_in(signal, (*SIXTEEN, "X1", "X2"), 160, **named)) == ["eye", "heart"]


def test_removals_are_capped_and_can_be_confined_to_some_kinds():
    _, _, signal = mixture(SIXTEEN, KINDS)
    assert reasons(found_in(signal, SIXTEEN, 160, most_removed=1)) == ["mains"]
    assert reasons(found_in(signal, SIXTEEN, 160, kinds=["heart", "eye"])) == ["eye", "heart"]
    assert [Criteria().cap(count) for count in (0, 1, 2, 8, 64)] == [0, 0, 1, 4, 12]


@pytest.mark.parametrize("channels", [emg().channels, numbered(8), EIGHT])
def test_emg_is_never_taken_for_muscle_whatever_it_is_called(channels):
    found = found_in(signal_of(emg())[:10_000], channels, 1000, kinds=["muscle", "eye"])
    assert not found.scores[:, 2].any()
    assert reasons(found) == []


@pytest.mark.parametrize("file", ["emg_3dc/participant03.npz", "emg_myo/p10000_session1.npz"])
def test_real_emg_is_left_alone(data, file):
    recording = read_recording(data / file)
    found = found_in(recording.read(0, 30_000).astype(float), recording.channels, recording.rate_hz)
    assert reasons(found) == []


def test_a_jolt_of_the_whole_cap_does_not_hide_the_blinks():
    _, parts, signal = mixture(SIXTEEN, ["eye"])
    signal[1600:1760] += 3000 * np.random.default_rng(0).standard_normal((160, 16))
    found = found_in(signal, SIXTEEN, 160)
    assert reasons(found) == ["eye"]
    assert abs(np.corrcoef(found.taken[0][:, 0], parts["eye"][1])[0, 1]) > 0.99


@pytest.mark.parametrize(
    ("channels", "frontal", "auxiliary"),
    [
        (("EEG Fp1-Ref", "EEG C3-Ref", "EEG O1-Ref", "ECG II"), [0], [3]),
        (("FP1-F7", "F7-T3", "T3-T5", "LOC", "Chin EMG"), [0, 1], [3, 4]),
        (("Af7.", "Cz..", "eog:L"), [0], [2]),
        (("EMG1", "EMG2", "ECG"), [], [2]),
        (("AUX", "ch2", "ch3", "Fp2"), [3], []),
    ],
)
def test_what_names_say(channels, frontal, auxiliary):
    sensors = Sensors.of(channels)
    assert (np.flatnonzero(sensors.frontal).tolist(), np.flatnonzero(sensors.auxiliary).tolist()) == (
        frontal,
        auxiliary,
    )


def test_numbered_electrodes_are_placed_by_their_cap_or_by_the_file():
    channels = net("biosemi128")
    assert places(channels)[channels.index("C17")] == pytest.approx([0, 1], abs=0.05)  # It is at Fpz.
    assert np.isnan(places(channels[:64])).all()
    measured = mne.channels.make_standard_montage("biosemi32").get_positions()["ch_pos"]
    found = places(numbered(32), dict(zip(numbered(32), measured.values(), strict=True)))
    np.testing.assert_allclose(found, places(list(measured)), atol=0.2)
