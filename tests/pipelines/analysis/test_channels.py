import numpy as np
import pytest

from benchmarks.electrodes import read_hd
from nervelane.pipelines import NervelaneError, Pipeline, analyze_channels, evaluate, load_recipe, train
from tests.support.models import altered, eeg, labels_of, recipe, signal_of
from tests.support.planted import TRIAL, coded, planted

PLANTED = ("ch4", "ch11", "ch18")
QUICK = {"population": 32, "generations": 12}


@pytest.mark.parametrize("options", [QUICK, {"method": "rough", "bins": 2}])
def test_planted_channels_are_found_and_their_recipe_trains(backend, tmp_path, options):
    choice = analyze_channels([coded()], 3, backend=backend.name, **options)
    facts = choice.describe()
    assert (tuple(facts["channels"]), facts["by"], facts["warnings"]) == (PLANTED, "repetition", [])
    # Each channel is one bit of the eight classes.
    assert [row["holdout_accuracy"] for row in facts["curve"]] == pytest.approx([0.25, 0.5, 1], abs=0.08)
    for name in ("best.yaml", "best.json"):
        choice.save_recipe(tmp_path / name)
        assert load_recipe(tmp_path / name) == choice.recipe == load_recipe(facts["recipe"])
    model = train(str(tmp_path / "best.yaml"), [coded()], backend=backend.name)
    assert model.channels == PLANTED
    assert evaluate(model, [coded(5)], backend=backend.name).balanced_accuracy > 0.99


def test_a_penalty_and_a_reduct_stop_short_of_the_budget():
    assert analyze_channels([coded()], 5, penalty=0.02, backend="cpu", **QUICK).recipe.channels == PLANTED
    facts = analyze_channels([coded()], 24, method="rough", bins=2, backend="cpu").describe()
    assert set(PLANTED) <= set(facts["channels"]) and len(facts["channels"]) < 12
    assert facts["curve"][-1]["entropy_bits"] == pytest.approx(0, abs=1e-9)


def test_single_features_make_a_recipe_that_runs_live(backend):
    choice = analyze_channels(
        [coded()], 3, choose="features", population=48, generations=15, backend=backend.name
    )
    channels, kinds = zip(*(name.split() for name in choice.describe()["features"]), strict=True)
    assert (set(channels), choice.recipe.channels) == (set(PLANTED), PLANTED) and set(kinds) <= {"MAV", "WL"}
    model = train(choice.recipe, [coded()], backend=backend.name)
    assert model.describe()["features"] == 3
    decisions = Pipeline(model, backend=backend.name).push(signal_of(coded())[: 6 * TRIAL, [3, 10, 17]])
    assert decisions[-1].prediction == "class5"


def test_the_search_never_sees_the_holdout():
    signal, labels = signal_of(coded()).copy(), labels_of(coded())
    last = np.arange(len(labels)) >= 24 * TRIAL
    signal[last] = np.roll(signal[last], 1, axis=1)
    facts = analyze_channels([altered(coded(), signal)], 3, backend="cpu", **QUICK).describe()
    assert (tuple(facts["channels"]), facts["held_out"]) == (PLANTED, "repetition 3")
    assert facts["curve"][-1]["search_accuracy"] > 0.99 and facts["holdout_accuracy"] < 0.2


def test_the_holdout_has_every_class_where_rest_has_more_repetitions():
    facts = analyze_channels([planted()], 1, generations=0, backend="cpu").describe()
    # One channel is loud or quiet, which is right for two of the four classes.
    assert facts["holdout_accuracy"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("choose", ["channels", "features"])
def test_a_recipe_that_mixes_channels_is_searched_without_that(choose):
    choice = analyze_channels([eeg()], 2, choose=choose, backend="cpu", **QUICK)
    assert "leave out" in choice.describe()["warnings"][0]
    model = train(choice.recipe, [eeg()], backend="cpu")
    assert {"C3", "C4"} & set(model.channels)


@pytest.mark.parametrize(
    ("choose", "changes", "stage"),
    [
        ("features", {"features": [{"stage": "emg_features", "use": ["SKEW", "RMS", "AR"]}]}, "pick"),
        ("channels", {"features": [{"stage": "emg_features", "use": ["RMSPHASOR"]}]}, "emg_features"),
        ("channels", {"features": [{"stage": "csp", "components": 6}]}, "hudgins"),
        ("features", {"features": [{"stage": "covariance"}], "classifiers": [{"stage": "mdm"}]}, "pick"),
    ],
)
def test_the_written_recipe_trains_whatever_the_given_one_had(choose, changes, stage):
    options = {"recipe": recipe(**changes), "choose": choose, "method": "rough", "bins": 2}
    choice = analyze_channels([coded()], 3, backend="cpu", **options)
    model = train(choice.recipe, [coded()], backend="cpu")
    assert (model.channels, model.recipe.features[0].stage) == (PLANTED, stage)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"budget": 0}, "budget"),
        ({"method": "rough", "population": 8}, "population has no effect"),
        ({"recordings": []}, "at least one recording"),
        ({"recordings": [coded(1)], "settle_s": 1.1}, "too little of"),
        ({"recipe": recipe(channels=["C3"])}, "needs the channels C3"),
    ],
)
def test_mistakes_are_explained(options, words):
    with pytest.raises(NervelaneError, match=words):
        analyze_channels(**{"recordings": [coded()], "budget": 2, "backend": "cpu"} | options)


def test_few_electrodes_of_a_real_array_hold_on_another_recording(data):
    first, second = read_hd(data, "Train"), read_hd(data, "Test")

    def accuracy(chosen):
        model = train(chosen, [first], settle_s=1, backend="cpu")
        return evaluate(model, [second], settle_s=1, backend="cpu").balanced_accuracy

    eight, two = (analyze_channels([first], budget, settle_s=1, backend="cpu") for budget in (8, 2))
    assert eight.describe()["by"] == "time"
    assert accuracy(eight.recipe) >= accuracy("emg-classic") - 0.02
    assert accuracy(two.recipe) > 0.914  # The median of all pairs.


def test_a_recording_given_twice_is_refused():
    with pytest.raises(NervelaneError, match="hold the same signal"):
        analyze_channels([coded(), coded()], 2, backend="cpu")


@pytest.mark.parametrize(("given", "written"), [(None, "emg"), ("emg-classic", "emg-classic")])
def test_the_best_preset_is_written_unless_another_is_named(given, written):
    choice = analyze_channels([coded()], 3, recipe=given, method="rough", bins=2, backend="cpu")
    stages = {"signal", "features", "classifiers", "window_ms"}
    assert choice.recipe.model_dump(include=stages) == load_recipe(written).model_dump(include=stages)
