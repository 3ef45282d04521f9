import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from nervelane.pipelines import ModelError, Pipeline, Policy, load_model, save_model
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.models.model import checksum
from tests.support.models import grip, imagery, imagining, recipe

FIXTURES = Path(__file__).parents[2] / "fixtures"
# With those that models-v1.json names, it has every stage of format 1. All were trained on simulated EEG.
FILE = (FIXTURES / "model-v1.safetensors").read_bytes()
SIGNAL = 20 * np.sin(np.arange(1500)[:, None] * [0.21, 0.26, 0.47, 0.09]) + np.arange(1500)[:, None] % 7


def rewritten(change):
    """The file after `change(header, arrays)`, with a right checksum, to reach the deeper checks."""
    table = json.loads(FILE[8 : 8 + int.from_bytes(FILE[:8], "little")])
    header = json.loads(table["__metadata__"]["nervelane"])
    arrays = {name: array.copy() for name, array in safetensors.numpy.load(FILE).items()}
    change(header, arrays)
    header["sha256"] = checksum(header["model"], arrays)
    return safetensors.numpy.save(arrays, {"nervelane": json.dumps(header)})


def test_a_file_of_format_1_opens_and_answers_as_it_did(backend):
    model, expected = from_bytes(FILE), json.loads((FIXTURES / "model-v1.json").read_text())
    assert (model.id, list(model.classes)) == (expected["model_id"], expected["classes"])
    found = [
        list(decision.probabilities.values())
        for decision in Pipeline(model, backend=backend.name).push(SIGNAL)
    ]
    # This model's cascade was shut throughout, and then gave rest the winner's probability in exchange.
    np.testing.assert_allclose(np.array(found)[:, [1, 0, 2]], expected["probabilities"], atol=1e-3)


@pytest.mark.parametrize(("name", "expected"), json.loads((FIXTURES / "models-v1.json").read_text()).items())
def test_the_other_kinds_of_model_of_format_1_do_so_too(backend, name, expected):
    model = load_model(FIXTURES / f"{name}-v1.safetensors")
    pipeline = Pipeline(model, backend=backend.name)
    pipeline.mark(600, "cue")
    found = [
        [
            value
            for value in (*decision.probabilities.values(), *decision.controls.values())
            if value is not None
        ]
        for decision in pipeline.push(SIGNAL)[-3:]
    ]
    assert model.id == expected["model_id"]
    np.testing.assert_allclose(found, expected["answers"], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("name", "expected"), json.loads((FIXTURES / "models-v2.json").read_text()).items())
def test_files_of_format_2_open_with_their_gates(backend, name, expected):
    model = load_model(FIXTURES / f"{name}-v2.safetensors")
    last = Pipeline(model, Policy(check_fit=False), backend=backend.name).push(SIGNAL[:, :3])[-1]
    assert (model.id, last.reason, model.gate["background_s"]) == (
        expected["model_id"],
        expected["reason"],
        5,
    )
    np.testing.assert_allclose(list(last.probabilities.values()), expected["probabilities"], atol=1e-3)


def test_a_model_of_format_2_that_selects_does_so_as_it_did(backend):
    model, time = load_model(FIXTURES / "model-selecting-v2.safetensors"), np.arange(3000)[:, None] / 250
    noise = lfilter([3], [1, -0.9], np.random.RandomState(0).normal(size=(3000, 2)), axis=0)
    decisions = Pipeline(model, backend=backend.name).push(
        noise + (time > 6) * np.sin(30 * np.pi * time) * [2, 8]
    )
    events = [each.event for each in decisions if each.event]
    assert (model.id, events) == ("1624d4d023f161a9", [{"selection": "15 Hz", "sample": 1999}])


def test_a_cascade_of_format_1_gives_way_to_the_gate_and_a_recipe_with_one_still_opens():
    assert len(from_bytes(FILE).gate["means"]) == 3
    stored = {"stage": "cascade", "history_ms": 300, "rounds": [4, 12], "recall": 0.8}
    assert recipe(rest_gate=stored) == recipe(rest_gate=True)


def test_saving_and_loading(tmp_path):
    save_model(grip(), tmp_path / "grip.safetensors")
    assert load_model(tmp_path / "grip.safetensors").describe() == grip().describe()
    assert grip().id != grip(seed=1).id
    assert [path.name for path in tmp_path.iterdir()] == ["grip.safetensors"]
    with pytest.raises(ModelError, match="Can't write"):
        save_model(grip(), tmp_path / "absent/grip.safetensors")
    with pytest.raises(ModelError, match="Can't read"):
        load_model(tmp_path)


def put(name, index, value):
    return lambda header, arrays: arrays[name].__setitem__(index, value)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda header, _: header.update(format_version=3), "Upgrade Nervelane"),
        (lambda header, _: header["model"].update(rest="absent"), "not among the classes"),
        (lambda header, _: header["model"]["classes"].append("fourth"), "must be float64 of shape"),
        (lambda header, _: header["model"]["input"].update(rate_hz=10), "doesn't fit its input"),
        (lambda header, _: header["model"]["input"]["channels"].__setitem__(0, "c3."), "same name"),
        (lambda _, arrays: arrays.pop("classifiers.0.bias"), "needs the arrays"),
        (lambda _, arrays: arrays.update({"signal.9.sos": np.zeros(1)}), "stages that it doesn't have"),
        (
            lambda _, arrays: arrays.update({"signal.0.sos": arrays["signal.0.sos"].astype("f4")}),
            "must be float64",
        ),
        (put("classifiers.0.weights", (0, 0), np.nan), "not finite"),
        (put("signal.0.sos", (0, 5), 1.5), "unstable"),
        (put("classifiers.2.feature", 0, 10**6), "feature outside"),
        (put("classifiers.2.children", (1, 0), 0), "cycle"),
        (put("classifiers.2.leaves", 0, 9), "probabilities"),
        (put("branches.0.features.0.whitener", ..., 0), "singular"),
    ],
)
def test_what_is_wrong_is_named(change, words):
    with pytest.raises(ModelError, match=words):
        from_bytes(rewritten(change))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not a model file"),
        (pickle.dumps({"a": 1}), "pickle"),
        (safetensors.numpy.save({"a": np.zeros(1)}), "doesn't describe"),
        (safetensors.numpy.save({"a": np.zeros(1)}, {"nervelane": "[]"}), "doesn't describe"),
    ],
)
def test_other_files(content, words):
    with pytest.raises(ModelError, match=words):
        from_bytes(content)


@settings(max_examples=300)
@given(place=st.integers(0, len(FILE) - 1), bits=st.integers(1, 255), cut=st.booleans())
def test_any_damaged_byte_or_cut_is_refused_or_harmless(place, bits, cut):
    damaged = FILE[:place] + (b"" if cut else bytes([FILE[place] ^ bits]) + FILE[place + 1 :])
    try:
        assert (
            from_bytes(damaged).id == from_bytes(FILE).id
        )  # As when one kind of white space became another.
    except ModelError as error:
        assert str(error)


def leaves(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return [path, *(leaf for key, child in children for leaf in leaves(child, (*path, key)))]


NUMBERS = st.sampled_from([0, 1, -1, 2, 3, 255, -(2**31), 2**31 - 1, 1e-30, 1e30, 0.5])
ANYTHING = NUMBERS | st.sampled_from([None, "", "x", [], {}, True, [[]], 1e308, 10**30])


@settings(max_examples=200)
@given(data=st.data())
def test_a_model_that_passes_the_checks_is_safe_to_run(backend, data):
    def change(header, arrays):
        if data.draw(st.booleans()):
            *parents, last = data.draw(st.sampled_from(leaves(header["model"], ("model",))))
            for key in parents:
                header = header[key]
            header[last] = data.draw(ANYTHING)
            return
        name = data.draw(st.sampled_from(sorted(arrays)))
        array = arrays[name]
        if not array.size or data.draw(st.booleans()):
            arrays[name] = data.draw(
                st.sampled_from([array[1:], array[:0], array[None], array.T, array.astype("i2")])
            ).copy()
        else:
            array.flat[data.draw(st.integers(0, array.size - 1))] = np.array(data.draw(NUMBERS)).astype(
                array.dtype
            )

    with np.errstate(all="ignore"):
        content = rewritten(change)
    try:
        model = from_bytes(content)
    except ModelError:
        return
    for decision in Pipeline(model, backend=backend.name).push(SIGNAL[:400]):
        assert decision.state == "bad_signal" or sum(decision.probabilities.values()) == pytest.approx(
            1, abs=1e-3
        )


def test_a_shareable_model_decides_alike_and_holds_no_signal():
    model = imagery()
    shared = from_bytes(to_bytes(model.shareable()))
    assert model.learned["memory"] and not any(name.startswith("memory.") for name in shared.arrays)
    own, theirs = (
        [dataclasses.replace(d, model_id="") for d in Pipeline(each, backend="cpu").push(imagining(6))]
        for each in (model, shared)
    )
    assert own == theirs
    window, noise = (each.learned["signal.1"]["window"] for each in (model, shared))
    np.testing.assert_allclose(np.cov(noise.T), np.cov(window.T), rtol=1e-3, atol=1e-2)
    assert abs(np.corrcoef(np.diff(noise, axis=0).ravel(), np.diff(window, axis=0).ravel())[0, 1]) < 0.3
