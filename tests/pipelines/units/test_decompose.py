import csv
import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

from nervelane import pipelines as nl
from nervelane.pipelines.channels import grids
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.simulation.amplifier import record
from tests.support.grids import agreement, contraction, decomposed, firings_of, small_grid, small_recipe
from tests.support.kernels import chunks, cuts, noise

RATE = 2048


def best_matches(firings, truth):
    """Each found unit's true one, and how well they agree."""
    table = np.array([[agreement(own, each) for each in truth] for own in firings.values()])
    return table.argmax(axis=1).tolist(), table.max(axis=1)


def test_each_recruited_unit_is_found_once_and_again_in_another_contraction(backend):
    found, truth = decomposed(backend.name)
    numbers, scores = best_matches(found.firings, truth)
    assert sorted(numbers) == list(range(len(truth))) and scores.min() > 0.95
    assert all(
        unit["silhouette"] > 0.9 and unit["pulse_to_noise_db"] > 25 for unit in found.describe()["units"]
    )
    other = small_grid(1)
    firings = firings_of(nl.predict(found.model, other.record(8), backend=backend.name))
    again, scores = best_matches({name: firings[name] for name in found.firings}, other.firings)
    assert again == numbers and scores.min() > 0.93


def test_the_same_seed_gives_the_same_file_and_it_loads(backend):
    found, _ = decomposed(backend.name)
    again = nl.train(small_recipe(), [found.recording], backend=backend.name)
    assert to_bytes(from_bytes(to_bytes(again))) == to_bytes(found.model)


def test_any_chunking_gives_the_same_firings_each_once_and_within_30_ms(backend):
    model, signal = decomposed(backend.name)[0].model, contraction()[: 3 * RATE]
    whole = list(nl.predict(model, nl.Recording.from_array(signal, RATE), backend=backend.name))
    ages = [each.sample - at for each in whole for own in each.firings.values() for at in own]
    assert len(ages) > 40 and min(ages) >= 0 and max(ages) <= 0.03 * RATE
    assert all(min(np.diff(own)) > 20 for own in firings_of(whole).values())
    pipeline = nl.Pipeline(model, backend=backend.name)

    @settings(max_examples=5)
    @given(cut_at=cuts(len(signal)))
    def check(cut_at):
        pipeline.reset()
        assert [each for chunk in chunks(signal, cut_at) for each in pipeline.push(chunk)] == whole

    check()


def test_rates_are_controls_that_rest_at_0_and_wait_for_rest():
    model, signal = decomposed()[0].model, contraction()
    decisions = nl.Pipeline(model, backend="cpu").push(signal)
    assert {value for each in decisions if each.sample < 0.7 * RATE for value in each.controls.values()} == {
        0
    }
    steady = [each for each in decisions if 4 * RATE < each.sample < 11 * RATE]
    assert {each.state for each in steady} == {"active"}
    for name, samples in firings_of(steady).items():
        assert np.mean([each.controls[name] for each in steady]) == pytest.approx(len(samples) / 7, rel=0.03)
    late = nl.Pipeline(model, backend="cpu").push(signal[4 * RATE : 7 * RATE])[-100:]
    assert {(each.reason, any(each.controls.values())) for each in late} == {("awaiting_rest", False)}
    assert len(firings_of(late)) == len(model.controls)


def test_a_faulty_signal_gives_no_firings():
    signal = contraction()[: 6 * RATE].copy()
    signal[4 * RATE :, 5] = 1e5 * np.sin(np.arange(2 * RATE))
    decisions = nl.Pipeline(decomposed()[0].model, backend="cpu").push(signal)[-150:]
    assert {each.state for each in decisions} == {"bad_signal"} and firings_of(decisions) == {}


def test_grids_are_decomposed_apart_and_without_their_bad_channels():
    one, other = small_grid(0), small_grid(5, person=1)
    signal = np.hstack([each.record(14).read(0, 14 * RATE) for each in (one, other)])
    signal[:, 2], signal[:, 20] = 0, noise(len(signal), 1)[:, 0]
    found = nl.decompose(
        nl.Recording.from_array(signal, RATE), recipe=small_recipe(), grids=[16, 16], backend="cpu"
    )
    assert found.describe()["unused_channels"] == ["ch3", "ch21"]
    numbers, scores = best_matches(found.firings, [*one.firings, *other.firings])
    assert [unit["grid"] for unit in found.describe()["units"]] == [number // 6 for number in numbers]
    assert len(set(numbers)) == len(numbers) >= 8 and scores.min() > 0.9
    filters = found.model.learned["features.0"]["filters"]
    assert not filters[:, :, [2, 20]].any() and not filters[0, :, 16:].any() and not filters[-1, :, :16].any()


def test_a_grids_size_comes_from_its_names_and_its_shape_from_its_signal():
    names = [f"{muscle} - GR08MM1305 ({n + 1})" for muscle in ("VL", "VM") for n in range(64)]
    assert (grids.sizes_of(names), grids.sizes_of([f"r{n // 8}c{n % 8}" for n in range(64)])) == (
        (64, 64),
        (64,),
    )
    # Five columns of 13, down and up in turn, without the first corner.
    places = np.array(
        [(12 - row if column % 2 else row, column) for column in range(5) for row in range(13)]
    )[1:]
    likeness = np.exp(-np.linalg.norm(places[:, None] - places, axis=2) / 3)
    assert grids.places_of(likeness).tolist() == places.tolist()


@pytest.mark.parametrize(
    ("signal", "rate_hz", "options", "words"),
    [
        (noise(8 * RATE, 16), RATE, {}, "No motor unit stands out"),
        (np.zeros((8 * RATE, 16)), RATE, {}, "flat or faulty"),
        (noise(RATE, 16), RATE, {}, "under 5 s long"),
        (noise(2000, 8), 200, {}, "need high-density EMG"),
        (noise(RATE, 16), RATE, {"grids": [8, 4]}, "the grids have 12 channels"),
        (noise(RATE, 16), RATE, {"starts": 0}, "starts"),
        (noise(RATE, 16), RATE, {"recipe": "emg"}, "must have the regressor firing_rates"),
    ],
)
def test_what_cant_be_decomposed_says_why(signal, rate_hz, options, words):
    with pytest.raises(nl.NervelaneError, match=words):
        nl.decompose(
            nl.Recording.from_array(signal, rate_hz), **{"recipe": small_recipe(), **options}, backend="cpu"
        )


def test_rates_are_features_for_regressors_and_classifiers():
    forces = small_recipe(regressors=[{"stage": "ridge"}], hop_ms=50, rest_gate=None)
    model = nl.train(forces, [small_grid(0).record(14, ramp_s=4)], backend="cpu")
    other = small_grid(1).record(10, ramp_s=3)
    assert nl.evaluate(model, [other], backend="cpu").r2 > 0.9
    assert len(firings_of(nl.predict(model, other, backend="cpu"))) >= 4
    efforts = small_recipe(regressors=[], classifiers=[{"stage": "lda"}], hop_ms=50, rest_gate=None)
    model = nl.train(efforts, [record(small_grid(0), 2)], settle_s=0.6, backend="cpu")
    assert (
        nl.evaluate(model, [record(small_grid(1), 1)], settle_s=0.6, backend="cpu").balanced_accuracy > 0.95
    )
    with pytest.raises(nl.TrainingError, match="no targets to score"):
        nl.evaluate(decomposed()[0].model, [other])


def test_the_table_and_the_report(tmp_path):
    found, _ = decomposed()
    found = dataclasses.replace(
        found, recording=dataclasses.replace(found.recording, name="<b>arm", targets=("<i>force",))
    )
    found.save_firings(tmp_path / "firings.csv")
    rows = list(csv.DictReader((tmp_path / "firings.csv").read_text().splitlines()))
    assert {
        name: [int(row["sample"]) for row in rows if row["unit"] == name] for name in found.firings
    } == found.firings
    assert float(rows[-1]["time_s"]) == pytest.approx(int(rows[-1]["sample"]) / RATE)
    assert found.firings == firings_of(nl.predict(found.model, found.recording, backend="cpu"))
    found.save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert (
        page.count("<svg") == 2 + len(found.firings) and "&lt;b&gt;arm" in page and "&lt;i&gt;force" in page
    )
    with pytest.raises(nl.NervelaneError, match=r"must end in \.csv"):
        found.save_firings(tmp_path / "firings.xlsx")
    json.dumps(found.describe(), allow_nan=False)


@pytest.mark.gpu
def test_the_back_ends_find_the_same_firings():
    recording = nl.Recording.from_array(contraction(), RATE)
    on_cpu, on_gpu = (
        firings_of(nl.predict(decomposed()[0].model, recording, backend=name)) for name in ("cpu", "cuda")
    )
    assert on_cpu == on_gpu


def test_a_file_of_format_2_opens_and_finds_its_units(backend):
    model, grid = (
        nl.load_model(Path(__file__).parents[2] / "fixtures/model-units-v2.safetensors"),
        small_grid(1),
    )
    _, scores = best_matches(
        firings_of(nl.predict(model, grid.record(8), backend=backend.name)), grid.firings
    )
    assert (model.id, len(scores), scores.min() > 0.95) == ("8c7116bedd9dd264", 2, True)
