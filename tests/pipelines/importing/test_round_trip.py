import functools
import io
from pathlib import Path

import lightgbm
import numpy as np
import pandas
import pytest
import xgboost
from sklearn.ensemble import RandomForestClassifier

from nervelane.pipelines import (
    MismatchError,
    ModelError,
    Pipeline,
    RecipeError,
    TrainingError,
    estimators,
    export_features,
    import_model,
    save_model,
    train,
)
from nervelane.pipelines.importing.features import load_features
from nervelane.pipelines.models.file import from_bytes, to_bytes
from tests.support.models import after_rest, altered, at_once, emg, grip, held, labels_of, recipe, signal_of

PLAN = recipe(features=[{"stage": "hudgins"}, {"stage": "tangent_space"}])
LIBRARIES = {
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=3, n_jobs=1),
    "lightgbm": lambda: lightgbm.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1),
    "own": lambda: estimators.GradientBoostingClassifier(3, backend="cpu"),
    "scikit-learn": lambda: RandomForestClassifier(5, random_state=0),
}


@functools.cache
def exported():
    return export_features(PLAN, [emg()], backend="cpu")


def frame():
    return pandas.DataFrame(exported().features, columns=exported().feature_names)


def forest(rows=None, labels=None):
    table = exported()
    return LIBRARIES["scikit-learn"]().fit(
        table.features if rows is None else rows, table.labels if labels is None else labels
    )


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("library", LIBRARIES)
def test_live_decisions_are_the_librarys_on_features_of_a_new_recording(backend, library, tmp_path):
    table = export_features(PLAN, [emg()], backend=backend.name)
    table.save(tmp_path / "train.npz")
    with np.load(tmp_path / "train.npz") as stored:
        theirs = LIBRARIES[library]().fit(stored["features"], stored["labels"])
        assert stored["class_names"].tolist() == list(emg().classes)
    model = from_bytes(to_bytes(import_model(theirs, tmp_path / "train.npz", backend=backend.name)))
    assert (model.classes, model.rest, model.describe()["warnings"]) == (emg().classes, "rest", [])

    new = altered(emg(1), signal_of(emg(1))[:4000], labels=["fist"] * 4000)
    rows = export_features(tmp_path / "train.npz", [new], backend=backend.name).features
    live = [
        list(d.probabilities.values()) for d in Pipeline(model, backend=backend.name).push(signal_of(new))
    ]
    np.testing.assert_allclose(live, theirs.predict_proba(rows), atol=1e-5)


def test_a_file_of_format_1_opens_and_makes_a_model_that_works():
    table = load_features(Path(__file__).parents[2] / "fixtures/features-v1.npz")
    model = import_model(forest(table.features, table.labels), table, backend="cpu")
    assert Pipeline(model, backend="cpu").push(after_rest("fist"))[-1].label == "fist"


def test_the_table_says_where_each_window_is_from(tmp_path):
    table = export_features(grip(), [emg(), emg(1)], settle_s=1, backend="cpu")
    trials = [*emg().trials, *emg(1).trials]
    assert table.trials.tolist() == np.repeat(np.arange(32), 17).tolist()
    assert [table.class_names[label] for label in table.labels[::17]] == [trial.label for trial in trials]
    assert table.repetitions[::17].tolist() == [trial.repetition for trial in trials]
    assert table.runs[::17].tolist() == [0] * 16 + [1] * 16
    assert table.feature_names[7:9] == ["EMG8 log MAV", "EMG1 ZC"]
    table.save_csv(tmp_path / "table.csv")
    header, *lines = (tmp_path / "table.csv").read_text().splitlines()
    assert header.split(",") == ["label", "repetition", "trial", "run", *table.feature_names]
    np.testing.assert_array_equal(np.loadtxt(lines, delimiter=",")[:, 4:], table.features)
    save_model(grip(), tmp_path / "grip")
    np.testing.assert_array_equal(
        export_features(tmp_path / "grip", [emg()], settle_s=1, backend="cpu").features, table.features[:272]
    )


@pytest.mark.parametrize("library", LIBRARIES)
def test_named_columns_may_be_picked_and_reordered(library):
    some = frame().iloc[:, ::-2]
    model = import_model(LIBRARIES[library]().fit(some, exported().labels), exported(), backend="cpu")
    assert model.describe()["fits"][0]["checked_accuracy"] > 0.95


def test_classes_are_found_by_name_or_by_number_or_as_told():
    table, names = exported(), np.array(exported().class_names)
    assert import_model(forest(labels=names[table.labels]), table, backend="cpu").classes == tuple(
        sorted(names)
    )
    some = table.labels % 2 == 0
    assert import_model(
        forest(table.features[some], table.labels[some]), table, backend="cpu"
    ).classes == tuple(names[::2])
    swapped = forest(labels=np.array([0, 1, 2, 4, 3])[table.labels])
    order = names[[0, 1, 2, 4, 3]].tolist()
    with pytest.raises(MismatchError, match=f'--classes "{",".join(order)}"'):
        import_model(swapped, table, backend="cpu")
    model = import_model(swapped, table, classes=order, backend="cpu")
    assert (list(model.classes), model.rest) == (order, "rest")


@pytest.mark.parametrize(
    ("make", "classes", "words"),
    [
        (lambda: forest(exported().features[:, 1:]), None, "take 67 features, but 68"),
        (lambda: forest(exported().features[:, ::-1]), None, "reordered"),
        (lambda: forest((frame() - frame().mean()).to_numpy() / frame().std().to_numpy()), None, "scaled"),
        (
            lambda: forest(frame().assign(repetition=exported().repetitions)),
            None,
            "repetition, which were not",
        ),
        (lambda: forest(labels=exported().labels > 2), None, "have 2 classes"),
        (lambda: forest(labels=exported().labels + 1), None, "no class 5"),
        (
            lambda: xgboost.XGBClassifier(n_estimators=1, gamma=1e9).fit(frame(), exported().labels),
            None,
            "guessing",
        ),
        (forest, ["rest", "fist", "open", "flexion", "fist"], "twice"),
    ],
)
def test_trees_that_do_not_belong_to_the_features_are_refused(make, classes, words):
    trees = make()
    with pytest.raises(MismatchError, match=words):
        import_model(trees, exported(), classes=classes, backend="cpu")


def test_without_the_check_the_model_says_so():
    model = import_model(forest(exported().features[:, ::-1]), exported(), check=False)
    assert "not tried" in model.describe()["warnings"][0]


@pytest.mark.parametrize("classes", [["rest", "open", "fist"], ["open", "fist", "flexion"]])
def test_the_rest_gate_comes_along_for_any_of_the_classes_in_any_order(classes):
    table = exported()
    places = np.array([classes.index(name) if name in classes else -1 for name in table.class_names])
    labels = places[table.labels]
    theirs = forest(table.features[labels >= 0], labels[labels >= 0])
    model = import_model(theirs, table, classes=classes, check=False, backend="cpu")
    labels_of = {
        made: {d.label for d in Pipeline(model, at_once(), backend="cpu").push(held(made))[5:]}
        for made in ("open", "fist", "pinch")
    }
    assert labels_of == {"open": {"open"}, "fist": {"fist"}, "pinch": {"rest"}}


def test_what_is_not_a_file_of_features_is_refused(tmp_path):
    exported().save(tmp_path / "good.npz")
    content, arrays = (tmp_path / "good.npz").read_bytes(), dict(np.load(tmp_path / "good.npz"))
    files = [b"", content[:-30], content[:5000] + b"\0" * 50 + content[5050:], to_bytes(grip())]
    changes = [
        {"labels": arrays["labels"] + 1},
        {"features": arrays["features"].T},
        {"front": np.zeros(3)},
        {"labels": [None]},
        {"format_version": 2},
    ]
    for change in changes:
        np.savez(file := io.BytesIO(), **arrays | change)
        files.append(file.getvalue())
    for file in (*files, tmp_path, tmp_path / "absent"):
        with pytest.raises(ModelError):
            load_features(file)


def test_other_mistakes_name_their_remedy():
    with pytest.raises(RecipeError, match="import-model"):
        train(exported().front.recipe, [emg()], backend="cpu")
    with pytest.raises(ModelError, match="import-model"):
        from_bytes(
            bytes(LIBRARIES["xgboost"]().fit(frame(), exported().labels).get_booster().save_raw("json"))
        )
    with pytest.raises(TrainingError, match="for a recipe"):
        export_features(grip(), [emg()], classes=["fist", "rest"])
    with pytest.raises(TrainingError, match="no window"):
        export_features(grip(), [altered(emg(), labels=np.char.upper(labels_of(emg())))], backend="cpu")
