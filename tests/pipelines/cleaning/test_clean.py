"""`clean`, on real recordings and on simulated ones."""

import dataclasses
from html.parser import HTMLParser

import mne
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.signal import find_peaks

from benchmarks.artifacts import (
    blink_figures,
    burst_errors,
    changing_errors,
    mixture_errors,
    whole,
)
from benchmarks.mixtures import artifacts, mixed, passed, real_background, rrmse, simulated_background
from nervelane.pipelines import Recording, RecordingError, clean, read_recording
from nervelane.pipelines.channels.montage import places
from nervelane.pipelines.cleaning.report import _scalp_map

CHANNELS = ("Fp1", "Fp2", "T7", "T8", "C3", "C4", "O1", "O2")
TRUTH = simulated_background(CHANNELS, 30, 128, 0)
BLINKS = artifacts(["eye"], CHANNELS, len(TRUTH), 128, 0)
SIGNAL = mixed(TRUTH, BLINKS)


def cleaned(signal=SIGNAL, channels=CHANNELS, rate_hz=128, **options):
    return clean(Recording.from_array(signal, rate_hz, channels=channels), backend="cpu", **options)


@pytest.mark.parametrize("with_eog", [True, False])
def test_real_blinks_go_and_the_rest_stays(backend, data, with_eog):
    for fall, kept, alpha_change in blink_figures(data, with_eog, backend.name).values():
        assert fall >= 0.9
        assert kept >= 0.5
        assert alpha_change < 0.05


@pytest.mark.parametrize(("kinds", "with_leads"), [(["eye"], False), (["eye", "heart", "muscle"], True)])
def test_known_artifacts_in_real_eeg_leave_no_more_error_than_after_mne(backend, data, kinds, with_leads):
    errors = mixture_errors(data, kinds, with_leads, 0, backend.name, seconds=60)
    assert errors["file"] <= errors["MNE"] < errors["none"]


def test_when_the_cap_turns_halfway_refits_recover_and_a_fixed_matrix_does_not(backend, data):
    errors = changing_errors(data, 0, backend.name)
    assert errors["refitted"] < 1.25 * errors["before"]
    assert errors["fixed"] > 1.5 * errors["before"]


def test_asr_takes_bursts_out_of_real_eeg_and_leaves_the_rest(backend, data):
    errors = burst_errors(data, backend.name)
    assert errors["ASR"] < errors["none"] / 10
    assert errors["no bursts"] < 0.01


def test_real_eeg_without_its_blinks_is_left_exactly_as_it_is(data):
    signal, channels, rate_hz = real_background(data)
    cleaning = cleaned(signal[:8000], channels, rate_hz)
    np.testing.assert_array_equal(whole(cleaning.recording), signal[:8000])


def test_real_mains_goes_without_the_brain_signal_that_shares_its_map(data):
    recording = read_recording(data / "eeg_mi/S007R04_16ch.edf")
    before, after = whole(recording), whole(clean(recording, backend="cpu").recording)
    hum, alpha = (
        passed(after, *edges, 160).var(0) / passed(before, *edges, 160).var(0)
        for edges in ((59, 61), (8, 13))
    )
    assert np.median(hum) < 0.1
    assert alpha[5:] == pytest.approx(1, abs=0.05)


def test_a_real_heartbeat_goes_and_the_alpha_between_beats_stays(data):
    recording = read_recording(data / "eeg_mi/S001R01.edf")
    back = [recording.channels.index(name) for name in ("O1..", "Oz..", "O2..")]
    before, after = (whole(each)[:, back] for each in (recording, clean(recording, backend="cpu").recording))
    beats, _ = find_peaks(passed(before - after, 5, 35, 160).mean(axis=1), 30, distance=80)
    assert 60 < len(beats) < 75
    # The beats alone make a third of the power at 8-13 Hz, so that must fall.
    between = np.abs(np.arange(len(before))[:, None] - beats).min(axis=1) > 40
    before, after = (passed(each, 8, 13, 160) for each in (before, after))
    old, new = (each[beats[1:-1, None] + np.arange(-70, 70)].mean(axis=0).var() for each in (before, after))
    assert new < 0.1 * old and old > 0.25 * before.var()
    assert after[between].var() > 0.9 * before[between].var()


def test_offsets_and_drift_stay_where_they_are():
    slow = np.linspace(0, 1, len(SIGNAL))[:, None] * np.linspace(-300, 300, 8) + np.linspace(-4e4, 4e4, 8)
    assert rrmse(whole(cleaned(SIGNAL + slow).recording) - slow, TRUTH) < rrmse(SIGNAL, TRUTH) / 3


def test_missing_values_stay_missing_and_flat_and_eog_channels_are_not_touched():
    signal = np.column_stack([SIGNAL, BLINKS["eye"][0] + TRUTH[::-1, 0], np.full(len(SIGNAL), 7.0)])
    signal[500:520, 4], signal[0, 2], signal[900, 5] = np.nan, np.nan, np.inf
    cleaning = cleaned(signal, (*CHANNELS, "VEOG", "Cz"))
    after, facts = whole(cleaning.recording), cleaning.describe()
    np.testing.assert_array_equal(np.isfinite(after), np.isfinite(signal))
    np.testing.assert_allclose(after[:, 8:], signal[:, 8:], atol=1e-9)
    assert rrmse(after[:, :2], TRUTH[:, :2]) < 0.5
    assert (facts["unchanged_channels"], facts["warnings"][0]) == (
        ["VEOG"],
        "Cz has no signal, and is left as it is.",
    )


def test_a_jump_between_segments_is_no_artifact_and_any_block_reads_the_same():
    steps = np.where(np.arange(len(SIGNAL))[:, None] < 2000, 0, np.linspace(-5000, 5000, 8))
    recording = Recording.from_array(SIGNAL + steps, 128, channels=CHANNELS)
    after = clean(dataclasses.replace(recording, breaks=(2000, 2001, 2010)), backend="cpu").recording
    assert rrmse(whole(after) - steps, TRUTH) < rrmse(SIGNAL, TRUTH) / 2
    np.testing.assert_array_equal(after.read(1990, 2100), whole(after)[1990:2100])


def test_keep_and_remove_overrule_the_choice():
    (blink,) = cleaned().describe()["removed"]
    np.testing.assert_array_equal(whole(cleaned(keep=[blink["component"]]).recording), SIGNAL)
    assert [each["reason"] for each in cleaned(remove=[7]).describe()["removed"]] == ["eye", "user"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"signal": SIGNAL[:200]}, "too short"),
        ({"signal": SIGNAL[:, :1], "channels": ["Cz"]}, "one channel"),
        ({"rate_hz": 10}, "--rate"),
        ({"eog": ["VEOG"]}, "no channel VEOG among Fp1"),
        ({"ecg": [""]}, "heart_channels"),
        ({"remove": [8]}, "no component 8"),
        ({"keep": [1], "remove": [1]}, "both kept and removed"),
        ({"seed": -1}, "seed"),
    ],
)
def test_mistakes(arguments, words):
    with pytest.raises(RecordingError, match=words):
        cleaned(**arguments)


def test_the_file_keeps_channels_values_events_and_positions(data, tmp_path):
    file = data / "eeg_blinks/eeglab_data.set"
    cleaning = clean(read_recording(file, channels=["0-11"]), backend="cpu")
    cleaning.save(tmp_path / "clean.fif")
    before, after = (
        mne.io.read_raw(file, verbose="error").pick(range(12)),
        mne.io.read_raw(tmp_path / "clean.fif", verbose="error"),
    )
    assert (after.ch_names, after.info["sfreq"]) == (before.ch_names, 128)
    np.testing.assert_allclose(1e6 * after.get_data().T, whole(cleaning.recording), atol=1e-3)
    np.testing.assert_allclose(after.get_data("EOG1"), before.get_data("EOG1"), atol=1e-9)
    assert list(after.annotations.description) == list(before.annotations.description)
    np.testing.assert_allclose(after.annotations.onset, before.annotations.onset, atol=1 / 128)
    np.testing.assert_allclose(after.info["chs"][0]["loc"][:3], before.info["chs"][0]["loc"][:3], atol=1e-6)


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert not any(
            "nan" in value or "inf" in value for name, value in attributes if name in ("d", "x", "y")
        )

    def handle_data(self, text):
        self.texts.append(text)


@pytest.mark.parametrize(
    ("signal", "channels", "components", "heads"),
    [(SIGNAL, CHANNELS, 8, 8), (SIGNAL, ["<script>", *"abcdefg"], 8, 0), (0 * SIGNAL, CHANNELS, 0, 0)],
    ids=["placed", "unplaced", "flat"],
)
def test_the_report_has_every_component_and_a_head_where_places_are_known(
    tmp_path, signal, channels, components, heads
):
    cleaned(signal, channels).save_report(tmp_path / "report.html")
    page = Tags((tmp_path / "report.html").read_text())
    titles = [text for text in page.texts if text.startswith("Component ")]
    assert (len(titles), page.tags.count("image"), "script" in page.tags) == (components, heads, False)
    assert sum(title.endswith(": eye") for title in titles) == min(components, 1)
    assert {"Before", "After", "Mean of the channels"} <= set(page.texts)


@pytest.mark.parametrize(
    "channels",
    [("Fp1", "Fp2", "O1", "O2"), ("Fp1-F7", "Fp1-F3", "Fp1-A1", "O2-A1"), ("Fpz", "Fz", "Cz", "Oz")],
    ids=["corners", "shared", "in a row"],
)
def test_a_scalp_map_is_orange_where_weights_are_positive_and_blue_where_negative(channels):
    where = places(channels)
    axes = Figure().add_subplot()
    _scalp_map(axes, np.sign(where[:, 1] + 0.3), where)
    (image,) = axes.images
    (left, right, back, front), shades = image.get_extent(), image.to_rgba(image.get_array())
    for (x, y), (red, blue) in zip(0.9 * where[[0, -1]], [(0.84, 0), (0, 0.7)], strict=True):
        shade = shades[
            int((y - back) / (front - back) * len(shades)), int((x - left) / (right - left) * len(shades))
        ]
        assert shade[[0, 2]] == pytest.approx([red, blue], abs=0.01) and shade[3] > 0.5
