import json

import numpy as np
import pytest
import yaml

from nervelane.pipelines import RecipeError, Recording, load_recipe, train
from nervelane.pipelines.channels.names import numbered
from nervelane.pipelines.recipes.loading import PRESETS
from nervelane.pipelines.recipes.sizing import adapted, lay_out
from tests.support.models import emg, recipe, signal_of

FILTER = {"stage": "filter"}
TEXT = """description: Épaule
window_ms: 200
hop_ms: 50
features:
  - stage: hudgins
classifiers:
  - stage: lda
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("suffix", [".yaml", ".json"])
def test_files_as_editors_save_them(tmp_path, encoding, suffix):
    text = TEXT if suffix == ".yaml" else json.dumps(yaml.safe_load(TEXT), indent="\t", ensure_ascii=False)
    path = tmp_path / f"mine{suffix}"
    path.write_text(text, encoding, newline="\r\n")
    assert load_recipe(path) == recipe(description="Épaule", signal=[], features=[{"stage": "hudgins"}])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "must be a mapping"),
        (b"[1, 2]", "must be a mapping"),
        (b"window_ms: [", "not valid YAML"),
        (b"\x93NUMPY\x01\xff", "not valid YAML"),
        (b"- " * 5000, "not valid YAML"),
        (b"a: !!python/object/apply:print [1]", "not valid YAML"),
        (TEXT.encode() + b"hop_ms: 20\n", '"hop_ms" is given twice'),
        (TEXT.replace("window_ms", "window").encode(), 'did you mean "window_ms"'),
    ],
)
def test_malformed_files(tmp_path, content, words):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(RecipeError, match=words):
        load_recipe(tmp_path / "bad.yaml")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"hop_ms": 300}, "must not exceed"),
        ({"window_ms": float("nan")}, "window_ms"),
        ({"window_ms": 2, "hop_ms": 1}, "under 4 samples"),
        ({"features": []}, "needs features"),
        ({"format_version": 2}, "format_version"),
        ({"signal": [{"stage": "fliter"}]}, 'did you mean "filter"'),
        ({"regressors": [{"stage": "ridge"}]}, "either classifiers or regressors"),
        ({"classifiers": [], "regressors": [{"stage": "ridge"}], "speed": {}}, "speed has no effect"),
        ({"epochs": True, "rest_gate": {}}, "rest_gate has no effect with epochs"),
        ({"control_kind": "position"}, "control_kind has no effect"),
        ({"signal": [], "speed": {}}, "speed needs a filter"),
        ({"signal": [FILTER]}, "needs highpass_hz"),
        ({"signal": [FILTER | {"highpas_hz": 20}]}, 'did you mean "highpass_hz"'),
        ({"signal": [FILTER | {"highpass_hz": 40, "lowpass_hz": 30}]}, "must be below"),
        (
            {"signal": [FILTER | {"lowpass_hz": 500}]},
            r"signal.0 \(filter\): 500 Hz is not below half the rate",
        ),
        ({"signal": [FILTER | {"notch_hz": [50], "order": 2}]}, "order has no effect"),
        ({"signal": [FILTER | {"lowpass_hz": 50, "notch_width_hz": 1}]}, "notch_width_hz has no effect"),
        ({"signal": [{"stage": "reference", "to": ["Cz"]}]}, "no channel Cz"),
        ({"features": [{"stage": "band_power", "bands_hz": [[11, 12]]}]}, "resolution of 5 Hz"),
        ({"features": [{"stage": "band_power", "bands_hz": [[30, 8]]}]}, "must rise"),
        ({"classifiers": [{"stage": "lda", "weight": 2}]}, "weight has no effect"),
        (
            {"branches": [{"features": [{"stage": "hudgins"}], "most_channels": 2}]},
            "most_channels has no effect",
        ),
    ],
)
def test_wrong_and_idle_settings_are_refused(changes, words):
    with pytest.raises(RecipeError, match=words):
        train(recipe(**changes), [emg()], backend="cpu")


def test_a_misspelt_preset():
    with pytest.raises(RecipeError, match='did you mean "emg-classic"'):
        load_recipe("emg_classic")


def test_windows_have_a_limit():
    with pytest.raises(RecipeError, match="too many"):
        lay_out(recipe(window_ms=30_000), [f"c{n}" for n in range(1024)], 30_000)


def test_a_preset_fits_itself_to_the_recording():
    slow = adapted(load_recipe("emg"), numbered(8), rate_hz=200)
    assert (slow.signal[0].highpass_hz, slow.signal[0].lowpass_hz, slow.signal[0].notch_hz) == (
        20,
        None,
        (50, 60),
    )
    assert [[(f.highpass_hz, f.lowpass_hz) for f in branch.signal] for branch in slow.branches] == [
        [],
        [(None, 80)],
        [(80, None)],
    ]
    assert adapted(load_recipe("emg"), numbered(8), rate_hz=2048).signal[0].lowpass_hz == 500
    assert [len(adapted(load_recipe("emg"), numbered(count), 2048).branches) for count in (24, 64, 256)] == [
        4,
        1,
        0,
    ]
    with pytest.raises(RecipeError, match="leaves nothing"):
        adapted(load_recipe("emg"), numbered(8), rate_hz=40)


@pytest.mark.parametrize("preset", sorted(PRESETS.keys() - {"heartbeats", "motor-units", "neurofeedback"}))
@pytest.mark.parametrize(("channels", "rate_hz"), [(1, 100), (3, 2048)])
def test_every_preset_trains_on_odd_amplifiers(preset, channels, rate_hz):
    signal = signal_of(emg())[: 100 * rate_hz // 8, :channels]
    labels = np.repeat(["12 Hz", "15 Hz", "rest"] * 2, len(signal) // 6)
    targets = {"force": labels == "12 Hz"}
    recording = Recording.from_array(
        signal[: len(labels)],
        rate_hz,
        labels=labels,
        targets={name: 1.0 * on for name, on in targets.items()},
    )
    joints = {"wrist": ["12 Hz"], "hand": ["15 Hz"]} if preset == "emg-joints" else None
    model = train(preset, [recording], joints=joints, backend="cpu")
    own = {"emg-proportional": (), "emg-joints": ("rest", "12 Hz", "15 Hz", "12 Hz+15 Hz")}
    assert model.classes == own.get(preset, ("12 Hz", "15 Hz", "rest"))
