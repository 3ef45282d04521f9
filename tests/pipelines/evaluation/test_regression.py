"""Scoring regressions, and training them elsewhere."""

import functools
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nervelane import pipelines as nl
from nervelane.pipelines import estimators
from nervelane.pipelines.evaluation.folds import split
from nervelane.pipelines.importing.features import load_features
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.simulation.emg import SimulatedEmg
from nervelane.pipelines.training.training_set import gather
from tests.support.models import at_once, emg, recipe, signal_of

PLAN = recipe(classifiers=[], regressors=[{"stage": "ridge"}], features=[{"stage": "hudgins"}])


@functools.cache
def arm(seed=0, blank=range(0)):
    """A velocity and a position. The latter is missing in the samples `blank`."""
    forces = SimulatedEmg(seed).record_forces(30)
    grip, wrist = forces.read_targets(0, forces.samples).T
    targets = {"grip": grip, "angle": np.where(np.isin(range(len(grip)), blank), np.nan, 90 + 40 * wrist)}
    return nl.Recording.from_array(signal_of(forces), 1000, targets=targets, name=f"arm {seed}")


@functools.cache
def exported():
    return nl.export_features(PLAN, [arm(0, range(4000, 5000))], backend="cpu")


def boosted(targets):
    return xgboost.XGBRegressor(n_estimators=10, max_depth=3, n_jobs=1).fit(exported().features, targets)


def test_cross_validation_by_run_is_scikit_learns(backend, tmp_path):
    arms = [arm(0), arm(1)]
    found = nl.cross_validate(PLAN, arms, backend=backend.name, report=tmp_path / "page.html")
    table, errors = nl.export_features(PLAN, arms, backend=backend.name), []
    low, high = np.array([each["range"] for each in table.front.describe()["controls"].values()]).T
    for own in (table.runs == 0, table.runs == 1):
        theirs = make_pipeline(StandardScaler(), Ridge(0.01 * (~own).sum()))
        theirs.fit(table.features[~own], table.targets[~own])
        errors.append((theirs.predict(table.features[own]).clip(low, high) - table.targets[own]) ** 2)
    r2 = 1 - np.mean(errors, axis=1) / table.targets.var(axis=0)
    assert [fold["r2"] for fold in found.folds] == pytest.approx(r2.mean(axis=1), abs=1e-4)
    assert [own["r2"] for own in found.controls.values()] == pytest.approx(r2.mean(axis=0), abs=1e-4)
    assert (found.by, found.windows) == ("run", 2 * 597)
    assert "angle in arm 1" in (tmp_path / "page.html").read_text()


def test_one_recording_is_cut_into_stretches_that_share_no_sample_with_what_is_learned():
    data = gather(PLAN, [arm()], backend="cpu")
    folds = split(data)
    assert folds.of_window.tolist() == (data.samples // 6000).tolist()
    tested = folds.of_window == 2
    gaps = np.abs(data.samples[data.clear_of(tested), None] - data.samples[tested])
    assert gaps.min() == 200


def test_a_memory_of_the_training_windows_explains_nothing_of_unrelated_targets():
    wander = np.interp(range(30000), range(0, 30001, 500), np.random.default_rng(0).normal(size=61))
    recording = nl.Recording.from_array(signal_of(arm()), 1000, targets={"wander": wander})
    plan = recipe(classifiers=[], regressors=[{"stage": "extra_trees", "trees": 5, "min_leaf_windows": 1}])
    assert (
        nl.evaluate(
            nl.train(plan, [recording], backend="cpu"), [recording], backend="cpu", include_learned=True
        ).r2
        > 0.99
    )
    assert nl.cross_validate(plan, [recording], backend="cpu").r2 < 0.1


def test_labels_give_a_regression_its_repetitions():
    labels = np.tile(np.repeat(["a", "b"], 5000), 3)
    grip = arm().read_targets(0, 30000)[:, 0]
    recording = nl.Recording.from_array(signal_of(arm()), 1000, labels=labels, targets={"grip": grip})
    folds = nl.cross_validate(PLAN, [recording], backend="cpu").folds
    assert [(fold["held_out"], fold["windows"]) for fold in folds[1:]] == [
        ("repetition 1", 200),
        ("repetition 2", 200),
    ]


def test_evaluation_leaves_out_the_time_to_settle():
    model = nl.train(PLAN, [arm()], backend="cpu")
    assert [
        nl.evaluate(model, [arm()], settle_s=s, backend="cpu", include_learned=True).windows for s in (0, 2)
    ] == [597, 557]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "scikit-learn", "own"])
def test_imported_trees_give_their_librarys_values_as_controls(backend, library, tmp_path):
    table = exported()
    table.save(tmp_path / "train.npz")
    with np.load(tmp_path / "train.npz") as stored:
        rows, targets = stored["features"], stored["targets"]
        assert (stored["target_names"].tolist(), len(rows)) == (["grip", "angle"], 597 - 20)
    theirs = {
        "xgboost": lambda: [boosted(targets)],
        "lightgbm": lambda: [
            lightgbm.LGBMRegressor(n_estimators=10, n_jobs=1, verbose=-1).fit(rows, own) for own in targets.T
        ],
        "scikit-learn": lambda: [RandomForestRegressor(3, random_state=0).fit(rows, targets)],
        "own": lambda: [estimators.ExtraTreesRegressor(3, backend="cpu").fit(rows, targets)],
    }[library]()
    model = from_bytes(to_bytes(nl.import_model(theirs, tmp_path / "train.npz", backend=backend.name)))
    assert model.describe()["controls"] == table.front.describe()["controls"]
    new = nl.export_features(model, [arm(1)], backend=backend.name).features
    expected = np.column_stack([each.predict(new) for each in theirs])
    live = nl.Pipeline(model, at_once(dead_band=0, rest_gate=False), backend=backend.name).push(
        signal_of(arm(1))[:5000]
    )
    low, high = np.array([control.range for control in model.controls]).T
    found = [list(decision.controls.values()) for decision in live[10:]]
    np.testing.assert_allclose(found, expected[10 : len(live)].clip(low, high), atol=1e-4)


def test_a_file_of_format_1_opens_and_makes_a_model_that_works():
    table = load_features(Path(__file__).parents[2] / "fixtures/features-regression-v1.npz")
    theirs = RandomForestRegressor(5, random_state=0).fit(table.features, table.targets)
    assert nl.evaluate(nl.import_model(theirs, table, backend="cpu"), [arm()], backend="cpu").r2 > 0.7


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: nl.import_model(boosted(exported().targets[:, ::-1]), exported()), "order grip, angle"),
        (lambda: nl.import_model(boosted(exported().targets[:, 0]), exported()), "1 of the targets"),
        (lambda: nl.import_model(boosted(exported().targets * [1, 0.01]), exported()), "angle"),
        (lambda: nl.import_model(boosted(exported().targets), exported(), classes=["a"]), "no effect"),
        (
            lambda: nl.import_model(boosted(exported().targets), nl.export_features(recipe(), [emg()])),
            "without regressors",
        ),
        (lambda: nl.train(exported().front.recipe, [arm()]), "import-model"),
        (lambda: nl.evaluate(exported().front, [arm()], policy=nl.Policy(vote=5)), "no effect"),
        (lambda: nl.evaluate(exported().front, [arm()], settle_s=40), "no window to score"),
        (lambda: nl.evaluate(exported().front, []), "at least one recording"),
        (lambda: nl.export_features(PLAN, [arm()], settle_s=40), "No window"),
        (lambda: nl.cross_validate(PLAN, [arm()], settle_s=40), "finds 0"),
        (lambda: nl.cross_validate(PLAN, [arm()], by="repetition"), "finds 1"),
        (lambda: nl.cross_validate(PLAN, [arm(0, range(7000))]), "No window of part 1"),
    ],
)
def test_mistakes(call, words):
    with pytest.raises(nl.NervelaneError, match=words):
        call()
