import functools

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.paradigms import reaction_ms
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.pipelines import (
    NervelaneError,
    Pipeline,
    Policy,
    Recording,
    evaluate,
    predict,
    train,
)
from nervelane.pipelines.common.controls import Control
from nervelane.pipelines.decoding.delay import pipeline_budget
from nervelane.pipelines.decoding.rules import shaping
from nervelane.pipelines.decoding.rules.fuzzy import fuzzy_speed
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.simulation.emg import SimulatedEmg
from nervelane.pipelines.stages import regressors
from tests.support.kernels import chunks, scores
from tests.support.models import at_once, emg, held, recipe, signal_of
from tests.support.tables import curves, table

RIDGE = {"classifiers": [], "regressors": [{"stage": "ridge"}], "features": [{"stage": "hudgins"}]}


@functools.cache
def with_speed():
    return train(recipe(speed={}), [emg()], backend="cpu")


@functools.cache
def forces(seed=0):
    return SimulatedEmg(seed).record_forces(60)


def with_targets(**targets):
    return Recording.from_array(signal_of(forces()), 1000, targets=targets)


def force(column):
    return forces().read_targets(0, forces().samples)[:, column]


def test_speed_follows_the_strength_and_is_0_without_a_command(backend):
    arm, medians = SimulatedEmg(5), []
    for arm.strength in (0.7, 1.0, 1.3):
        decisions = Pipeline(with_speed(), at_once(threshold=0), backend=backend.name).push(
            arm.render("fist", 6000)
        )
        medians.append(np.median([d.controls["speed"] for d in decisions if d.label == "fist"]))
        assert all(d.controls == {"speed": 0} for d in decisions if d.label == "rest")
    # The usual strength is at 1 / full_effort, less the dead band, and 0 is at about a quarter of it.
    np.testing.assert_allclose(medians, [0.33, 0.63, 0.93], atol=0.08)


def test_the_preset_answers_an_onset_and_a_release_within_200_ms_of_signal(backend):
    assert max(map(np.median, reaction_ms("emg", backend.name))) <= 200


def test_dwell_time_holds_a_start_back_and_never_a_stop(backend):
    signal = np.vstack([held("rest")[:1000], held("fist")[:1000], held("rest")[:1000]])
    plain, patient = (
        [
            d.sample
            for d in Pipeline(with_speed(), Policy(dwell_ms=ms), backend=backend.name).push(signal)
            if d.label == "fist"
        ]
        for ms in (0, 120)
    )
    assert patient == plain[3:]


def sent(kind, limits, values, **policy):
    control, last, found = Control(name="x", kind=kind, range=limits), {}, []
    for value in values:
        last = shaping.estimates(
            Policy(**policy), [control], [(value - limits[0]) / (limits[1] - limits[0])], last, 50
        )
        found.append(last["x"])
    return pytest.approx(found)


def test_the_dead_band_and_the_range():
    assert sent("velocity", (-2, 4), [0.9, -0.4, 2.5, -1.25, 9, -9], dead_band=0.25) == [0, 0, 2, -1, 4, -2]
    assert sent("velocity", (0, 4), [-1], dead_band=0) == [0]
    assert sent("position", (10, 30), [20, 20.9, 19.1, 23, 22.5, 40], dead_band=0.1) == [
        20,
        20,
        20,
        22,
        22,
        30,
    ]


def test_the_ramp_limits_speeding_up_and_never_slowing_down():
    found = sent("velocity", (-1, 1), [1, 1, 1, 0.1, 0, 1, -1], dead_band=0, ramp_ms=200)
    assert found == [0.25, 0.5, 0.75, 0.1, 0, 0.25, -0.25]


def test_the_fuzzy_map_is_the_centroid_of_its_rules():
    corners = [fuzzy_speed(certainty, effort) for certainty in (1, 0) for effort in (0, 0.5, 1)]
    assert corners == pytest.approx([0, 0.5, 1, 0, 0.25, 0.25])
    # Medium fires at 0.75 and fast at 0.25. A triangle that is cut at h keeps h(2 - h) of its area.
    areas = np.array([0.75 * 1.25, 0.25 * 1.75])
    assert fuzzy_speed(1, 0.625) == pytest.approx(areas @ [0.5, 1] / areas.sum(), abs=2e-3)
    policy = Policy(speed_map="fuzzy", dead_band=0)
    assert [shaping.speed(policy, 2, sure, {}, 50)["speed"] for sure in (0.5, 0.6, 1)] == [0.25, 0.25, 1]


@pytest.mark.parametrize("rows", [200, 5])
def test_ridge_is_scikit_learns(backend, rows):
    features, stage = table(rows, 8, 2)[0], regressors.Ridge(penalty=0.1)
    learned = stage.fit(backend, TrainingRows(features, curves(features, 2), np.ones(rows)), 0)
    oracle = make_pipeline(StandardScaler(), Ridge(0.1 * rows)).fit(
        features.astype(float), curves(features, 2)
    )
    found = scores(backend, lambda some, out: stage.bind(backend, learned, some, out), features, 2)
    np.testing.assert_allclose(found, oracle.predict(features), atol=1e-5)


@pytest.mark.parametrize(
    "member",
    [
        {"stage": "ridge"},
        {"stage": "random_forest", "trees": 8},
        {"stage": "extra_trees", "trees": 8},
        {"stage": "gradient_boosting", "rounds": 15, "learning_rate": 0.3, "max_depth": 3},
        {"stage": "elm", "units": 50},
        {"stage": "mlp", "units": 20, "epochs": 20, "learning_rate": 0.01},
    ],
    ids=lambda member: member["stage"],
)
def test_every_regressor_follows_simulated_forces_for_any_chunking(backend, member):
    model = from_bytes(
        to_bytes(train(recipe(**RIDGE | {"regressors": [member]}), [forces()], backend=backend.name))
    )
    assert evaluate(model, [forces(1)], backend=backend.name).r2 > 0.7
    signal, pipeline = signal_of(forces(1))[:3000], Pipeline(model, Policy(ramp_ms=300), backend=backend.name)
    live = [decision for chunk in chunks(signal, (3, 777, 778)) for decision in pipeline.push(chunk)]
    whole = Recording.from_array(signal, 1000, channels=model.channels)
    assert live == list(predict(model, whole, Policy(ramp_ms=300), backend=backend.name))


def test_the_preset_follows_simulated_forces_and_stands_still_at_rest(backend, tmp_path):
    model = train("emg-proportional", [forces()], backend=backend.name)
    assert evaluate(model, [forces(1)], backend=backend.name, report=tmp_path / "page.html").r2 > 0.9
    assert "wrist in The simulated recording" in (tmp_path / "page.html").read_text()
    last = Pipeline(model, safe_label="stop", backend=backend.name).push(held("rest"))[20:]
    assert {(d.state, d.label, d.prediction, len(d.probabilities), *d.controls.values()) for d in last} == {
        ("active", "stop", None, 0, 0, 0)
    }


def test_a_velocity_stops_and_a_position_holds_when_the_signal_goes_bad(backend):
    model = train(
        recipe(**RIDGE), [with_targets(grip=force(0), angle=90 + 40 * force(1))], backend=backend.name
    )
    assert {name: own["kind"] for name, own in model.describe()["controls"].items()} == {
        "grip": "velocity",
        "angle": "position",
    }
    signal = held("fist").copy()
    signal[2000:, 0] = np.nan
    decisions = Pipeline(model, at_once(), backend=backend.name).push(signal)
    usual = {name: np.median([d.controls[name] for d in decisions[10:35]]) for name in ("grip", "angle")}
    assert usual["grip"] > 0.5
    assert usual["angle"] == pytest.approx(90, abs=15)
    for decision, state in ((decisions[0], "warming_up"), (decisions[-1], "bad_signal")):
        assert (decision.state, decision.controls) == (state, {"grip": 0, "angle": None})


def test_windows_whose_targets_are_missing_are_left_out():
    gaps = np.where(np.arange(forces().samples) % 5000 < 900, np.nan, force(0))
    recording = with_targets(grip=gaps)
    score = evaluate(
        train(recipe(**RIDGE), [recording], backend="cpu"), [recording], backend="cpu", include_learned=True
    )
    assert score.r2 > 0.8
    assert 950 < score.windows < 1000


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: train(recipe(**RIDGE), [emg()]), "with --targets"),
        (lambda: train(recipe(**RIDGE), [forces()], rest="rest"), "no effect on a regression"),
        (lambda: train(recipe(**RIDGE), [with_targets(grip=0 * force(0))]), "never changes"),
        (lambda: train(recipe(**RIDGE), [forces(), with_targets(grip=force(0))]), "no target wrist"),
        (
            lambda: train(recipe(**RIDGE, control_kind="velocity"), [with_targets(a=force(0) + 3)]),
            "never stop",
        ),
        (
            lambda: train(recipe(**RIDGE | {"features": [{"stage": "xdawn"}]}), [forces()]),
            "learns from classes",
        ),
        (lambda: with_targets(grip=[1, 2]), "as many numbers"),
    ],
)
def test_what_a_regression_cant_do_is_refused(call, words):
    with pytest.raises(NervelaneError, match=words):
        call()


def test_the_delay_budget():
    from scipy.signal import butter, sosfilt

    signal = [{"stage": "filter", "highpass_hz": 8, "lowpass_hz": 30, "notch_hz": [200]}]
    about = train(recipe(signal=signal), [emg()], backend="cpu").describe()
    sections = np.vstack(
        [butter(4, hz, kind, fs=1000, output="sos") for hz, kind in ((8, "high"), (30, "low"))]
    )
    energy = sosfilt(sections, np.eye(1, 5000)[0]) ** 2
    filters = pytest.approx(energy @ np.arange(5000) / energy.sum(), abs=0.1)
    total = 125 + about["delay_budget_ms"]["filters"]
    assert about["delay_budget_ms"] == {
        "window": 100,
        "hop": 25,
        "filters": filters,
        "total": pytest.approx(total),
    }
    live = pipeline_budget(about, Policy(vote=5, dwell_ms=60), 2.0)
    assert (live["vote"], live["transport"], live["total"]) == (200, 2, pytest.approx(total + 202))
