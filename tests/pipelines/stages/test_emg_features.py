import numpy as np
import pytest
from pydantic import ValidationError

from nervelane.kernels.ops.emg_features.plan import NAMES
from nervelane.pipelines.stages.emg_features import GROUPS, EmgFeatures
from nervelane.pipelines.stages.hudgins import Hudgins
from nervelane.pipelines.stages.layout import Layout
from tests.support.emg_features import by_definition, of_spectrum, of_wavelets
from tests.support.kernels import noise, per_window, windows

OTHER_SETTINGS = {
    "threshold": 20,
    "wamp_threshold": 35,
    "ar_order": 7,
    "segments": 5,
    "tm_order": 4,
    "sm_order": 1,
    "entropy_dimension": 3,
    "entropy_tolerance": 0.5,
}


def layout_of(channels, rate_hz=1000, window=200, hop=50):
    return Layout(tuple("ABCDEFGH"[:channels]), rate_hz, window, hop)


def features(backend, stage, signal, rate_hz, window, hop, **options):
    layout = layout_of(signal.shape[1], rate_hz, window, hop)

    def bind(space, source, rows):
        return stage.bind(space, layout, {}, source, rows, 2)

    rows = per_window(backend, bind, signal, (stage.width(layout) + 3,), window=window, hop=hop, **options)
    assert np.isnan(rows[:, [0, 1, -1]]).all(), "it wrote outside its columns"
    return rows[:, 2:-1]


@pytest.mark.parametrize(
    ("channels", "rate_hz", "window", "settings"),
    [(3, 1000, 200, {}), (2, 200, 11, {}), (5, 500, 64, OTHER_SETTINGS), (2, 2048, 301, OTHER_SETTINGS)],
)
def test_each_agrees_with_its_definition(backend, channels, rate_hz, window, settings):
    stage, hop = EmgFeatures(use=NAMES, **settings), window // 2 + 1
    signal = noise(3 * hop, channels) + np.float32(4)
    signal[1:] += 0.7 * signal[:-1]
    for row, part in zip(
        features(backend, stage, signal, rate_hz, window, hop), windows(signal, window, hop), strict=True
    ):
        expected = by_definition(part, rate_hz, stage)
        assert set(expected) == set(NAMES) and len(NAMES) == 51
        *found, left = np.split(row, np.cumsum([len(expected[name]) for name in NAMES]))
        assert not len(left)
        for name, values in zip(NAMES, found, strict=True):
            margin = 1e-6 if name.endswith("PHASOR") else 1e-12  # They are logarithms of float32 sizes.
            np.testing.assert_allclose(values, expected[name], rtol=1e-6, atol=margin, err_msg=name)


def test_a_window_too_long_for_shared_memory(backend):
    signal = noise(2500, 2)
    [row] = features(backend, EmgFeatures(use=["MNF", "WENG"]), signal, 10_000, 2500, 2500)
    x = signal.T.astype(float)
    expected = [[of_spectrum(one, 10_000, 2)["MNF"], *of_wavelets(one, 10_000)["WENG"]] for one in x]
    np.testing.assert_allclose(row, np.transpose(expected).ravel(), rtol=1e-6)


def test_a_feature_has_the_same_bits_alone_as_among_all_and_live_as_offline(backend):
    signal, layout, everything = noise(60, 2), layout_of(2, 200, 40, 20), EmgFeatures(use=NAMES)
    whole = features(backend, everything, signal, 200, 40, 20)
    live = features(backend, everything, signal, 200, 40, 20, max_hops=1, cut_at=(7, 7, 41))
    np.testing.assert_array_equal(live, whole)
    names = everything.names(layout)
    assert len(set(names)) == len(names)
    for name in (*NAMES, *GROUPS):
        stage = EmgFeatures(use=[name])
        columns = [names.index(own) for own in stage.names(layout)]
        np.testing.assert_array_equal(features(backend, stage, signal, 200, 40, 20), whole[:, columns], name)


def test_degenerate_channels_stay_finite(backend):
    time = np.arange(64.0)
    dying, spike, full_scale = 1e-30 * 0.7**time, 1e6 * (time == 9), 2**31 * (-1) ** time
    signal = np.column_stack([0 * time, 0 * time, 0 * time + 7, time, dying, spike, full_scale]).astype("f4")
    stage = EmgFeatures(use=NAMES)
    [row] = features(backend, stage, signal, 1000, 64, 64)
    found = dict(zip(stage.names(layout_of(7, window=64)), row, strict=True))
    assert [name for name, value in found.items() if not np.isfinite(value)] == []
    for name in ("ZC", "SSC", "WAMP", "SKEW", "KURT", "MOB", "COMP", "SAMPEN", "FUZZYEN", "LS", "PAP", "COR"):
        assert found[f"A {name}"] == found[f"C {name}"] == 0, name
    assert found["A MDF"] == found["A MNF"] == found["A AR 1"] == found["A WENT D1"] == 0


def test_a_tone_has_its_frequency_and_amplitude(backend):
    signal = (8 * np.sin(2 * np.pi * 125 * np.arange(256) / 1000))[:, None].astype(np.float32)
    stage = EmgFeatures(use=["MDF", "MNF", "RMS", "MPK", "KURT", "COMP", "AR"], ar_order=2)
    expected = [125, 125, 8 / np.sqrt(2), 8, 1.5, 1, -2 * np.cos(np.pi / 4), 1]
    np.testing.assert_allclose(features(backend, stage, signal, 1000, 256, 256)[0], expected, rtol=0.01)


def test_htd_is_the_hudgins_stage(backend):
    stages, signal = (EmgFeatures(use=["HTD"], threshold=9), Hudgins(threshold=9)), noise(50, 3).round()
    np.testing.assert_allclose(
        *(features(backend, stage, signal, 200, 50, 50) for stage in stages), rtol=1e-6
    )
    assert stages[0].names(layout_of(3)) == stages[1].names(layout_of(3))


def test_names_follow_the_order_of_use_without_repeats():
    stage = EmgFeatures(use=["WL", "COMB", "DFTR", "WLPHASOR"])
    kinds = ["WL", "SSC", "LD", *(f"AR9 {order}" for order in range(1, 10)), "DFTR 20-92 Hz"]
    expected = [f"{channel} {kind}" for kind in kinds for channel in "AB"]
    assert stage.names(layout_of(2, 200, 40)) == [*expected, "A x B WLPHASOR", "A x B WLPHASOR ratio"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"use": ["rms"]}, 'did you mean "RMS"'),
        ({"use": ["SAMPENT"]}, 'did you mean "SAMPEN"'),
        ({"use": ["LS4"], "ar_order": 6}, "ar_order has no effect without AR or CC"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        EmgFeatures(**settings)


@pytest.mark.parametrize(
    ("name", "layout", "message"),
    [
        ("RMSPHASOR", layout_of(1), "only one"),
        ("COMB", layout_of(1, window=9), "AR9 needs a window of 10 samples"),
        ("DFTR", layout_of(1, rate_hz=160), "a rate above 184 Hz"),
        ("DFTR", layout_of(1, window=8), "Lengthen the window"),
        ("TSTD", layout_of(8, window=20_000), "SAMPEN is too much work"),
    ],
)
def test_a_signal_that_cannot_carry_a_feature_is_refused(name, layout, message):
    with pytest.raises(ValueError, match=message):
        EmgFeatures(use=[name]).check(layout)
