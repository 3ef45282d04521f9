"""Imported trees against the libraries that grew them."""

import functools
import json
import pickle

import joblib
import lightgbm
import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputRegressor

from nervelane.pipelines.common.errors import MismatchError, ModelError
from nervelane.pipelines.importing.sources import load_trees

RANDOM = np.random.default_rng(0)
# The last column holds counts, with many zeros.
WHOLE = np.column_stack([RANDOM.normal(size=(300, 3)) * [1, 300, 0.01], RANDOM.integers(-1, 3, 300)]).astype(
    "f4"
)
MARGIN = (WHOLE * [1, 1 / 300, 100, 1]).sum(axis=1) + RANDOM.normal(size=300)
LABELS = {2: (MARGIN > 1.5).astype(int), 3: np.digitize(MARGIN, [-1, 2])}
HOLED = np.where(
    RANDOM.random(WHOLE.shape) < [0.1, 0.1, 0, 0] + 0.2 * (MARGIN > 2)[:, None] * [1, 0, 0, 0], np.nan, WHOLE
)
SPLIT = {"eval_set": [(HOLED[200:], LABELS[3][200:])]}


def xgb(classes=3, fit=None, rows=300, **options):
    options = {"n_estimators": 6, "max_depth": 3, "n_jobs": 1} | options
    return xgboost.XGBClassifier(**options).fit(
        HOLED[:rows], LABELS[classes][:rows], verbose=False, **fit or {}
    )


def lgb(classes=3, fit=None, rows=300, **options):
    options = {
        "n_estimators": 6,
        "num_leaves": 6,
        "min_child_samples": 3,
        "n_jobs": 1,
        "verbose": -1,
    } | options
    return lightgbm.LGBMClassifier(**options).fit(HOLED[:rows], LABELS[classes][:rows], **fit or {})


def learn(kind, classes=3, rows=HOLED, **options):
    return kind(random_state=0, **options).fit(rows, LABELS[classes])


def deep_lightgbm():
    """Each split takes one row off the end."""
    rows = np.zeros((60, 4), "f4")
    rows[:, 0] = np.arange(60)
    options = {"min_child_samples": 1, "min_data_in_bin": 1, "min_child_weight": 0, "num_leaves": 60}
    model = lightgbm.LGBMClassifier(n_estimators=1, verbose=-1, n_jobs=1, **options).fit(
        rows, np.arange(60) % 2
    )
    assert model.booster_.trees_to_dataframe().node_depth.max() > 33
    return model


SOUND = {
    "xgboost": xgb,
    "xgboost, two classes": lambda: xgb(2),
    "xgboost, two classes in a softmax": lambda: xgb(2, objective="multi:softprob", num_class=2),
    "xgboost, base score": lambda: xgb(2, base_score=0.03),
    "xgboost, one base score for all": lambda: xgb(base_score=0.9),
    "xgboost, multi:softmax": lambda: xgb(objective="multi:softmax"),
    "xgboost, dart": lambda: xgb(booster="dart", rate_drop=0.5),
    "xgboost, pruned": lambda: xgb(tree_method="exact", gamma=4, max_depth=6),
    "xgboost, forest": lambda: xgb(num_parallel_tree=3, subsample=0.6),
    "xgboost, vector leaves": lambda: xgb(multi_strategy="multi_output_tree"),
    "xgboost, no splits": lambda: xgb(gamma=1e9),
    "xgboost, stopped early": lambda: xgb(
        3, SPLIT, 200, n_estimators=40, early_stopping_rounds=2, learning_rate=1
    ),
    "xgboost, dart stopped early": lambda: xgb(
        3,
        SPLIT,
        200,
        n_estimators=40,
        early_stopping_rounds=2,
        learning_rate=1,
        booster="dart",
        rate_drop=0.1,
    ),
    "lightgbm": lgb,
    "lightgbm, steep sigmoid": lambda: lgb(2, sigmoid=2.5),
    "lightgbm, cross entropy": lambda: lgb(2, objective="cross_entropy"),
    "lightgbm, one against all": lambda: lgb(objective="multiclassova", sigmoid=0.7),
    "lightgbm, dart": lambda: lgb(boosting_type="dart", drop_rate=0.5, skip_drop=0),
    "lightgbm, forest": lambda: lgb(boosting_type="rf", subsample=0.6, subsample_freq=1),
    "lightgbm, forest of two classes": lambda: lgb(2, boosting_type="rf", subsample=0.6, subsample_freq=1),
    "lightgbm, no missing values": lambda: lgb(use_missing=False),
    "lightgbm, no splits": lambda: lgb(min_split_gain=1e9),
    "lightgbm, deep": deep_lightgbm,
    "lightgbm, stopped early": lambda: lgb(
        3, SPLIT, 200, n_estimators=40, early_stopping_round=2, learning_rate=0.7
    ),
    "random forest": lambda: learn(ensemble.RandomForestClassifier, n_estimators=3, max_depth=5),
    "extra trees": lambda: learn(
        ensemble.ExtraTreesClassifier, 2, n_estimators=3, max_depth=5, class_weight="balanced"
    ),
    "histogram boosting": lambda: learn(ensemble.HistGradientBoostingClassifier, max_iter=3),
    "histogram boosting, two classes": lambda: learn(ensemble.HistGradientBoostingClassifier, 2, max_iter=3),
    "boosting, stopped early": lambda: learn(
        ensemble.GradientBoostingClassifier, 3, WHOLE, n_iter_no_change=1, learning_rate=0.5
    ),
    "boosting, exponential": lambda: learn(
        ensemble.GradientBoostingClassifier, 2, WHOLE, n_estimators=4, loss="exponential"
    ),
    "boosting, from zero": lambda: learn(
        ensemble.GradientBoostingClassifier, 2, WHOLE, n_estimators=4, init="zero"
    ),
}


@functools.cache
def fitted(name):
    return SOUND[name]()


def hard_rows(trees, missing):
    """Rows on each threshold and two floats to either side, then with zeros and missing values."""
    splits = np.unique(np.column_stack([trees.feature, trees.threshold]), axis=0)
    splits = splits[np.abs(splits[:, 1]) < 1e30]
    columns, values = splits[:, 0].astype(int), [splits[:, 1].astype("f4")]
    for _ in range(2):
        values = [
            np.nextafter(values[0], np.float32(-np.inf)),
            *values,
            np.nextafter(values[-1], np.float32(np.inf)),
        ]
    rows = np.resize(WHOLE, (5 * len(columns), 4))
    rows[np.arange(len(rows)), np.tile(columns, 5)] = np.concatenate(values)
    odd = np.random.default_rng(1).choice(
        [0, -0.0, 1e-35, -1e-35, -1e-38, 3e38, np.nan if missing else 1], (60, 4)
    )
    return np.vstack(
        [rows, np.where(np.random.default_rng(2).random((60, 4)) < 0.4, odd, WHOLE[:60])]
    ).astype("f4")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SOUND)
def test_probabilities_are_the_librarys_on_and_next_to_thresholds_and_with_missing_values(
    backend, name, tmp_path
):
    model, sources = fitted(name), []
    if name.startswith("xgboost"):
        sources = [tmp_path / "model.json", tmp_path / "model.ubj"]
        for path in sources:
            model.save_model(path)
    elif name.startswith("lightgbm"):
        sources = [tmp_path / "model.txt"]
        model.booster_.save_model(sources[0])
    for source in (model, *sources):
        imported = load_trees(source)
        rows = hard_rows(imported.trees, missing=not name.startswith("boosting"))
        found = imported.predict_proba(rows, backend=backend.name)
        np.testing.assert_allclose(found, model.predict_proba(rows), rtol=0, atol=1e-5)


TARGETS = np.column_stack([MARGIN, 90 - 10 * WHOLE[:, 0]])


def xgb_values(targets=MARGIN, **options):
    return xgboost.XGBRegressor(n_estimators=5, max_depth=3, n_jobs=1, **options).fit(HOLED, targets)


def lgb_values(**options):
    return lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1, **options).fit(HOLED, MARGIN)


REGRESSIONS = {
    "xgboost": xgb_values,
    "xgboost, two targets": lambda: xgb_values(TARGETS),
    "xgboost, vector leaves": lambda: xgb_values(TARGETS, multi_strategy="multi_output_tree"),
    "xgboost, dart": lambda: xgb_values(TARGETS, booster="dart", rate_drop=0.5),
    "xgboost, absolute error": lambda: xgb_values(objective="reg:absoluteerror"),
    "xgboost, huber": lambda: xgb_values(objective="reg:pseudohubererror"),
    "xgboost, logarithms": lambda: xgb_values(abs(MARGIN), objective="reg:squaredlogerror"),
    "lightgbm forest": lambda: lgb_values(boosting_type="rf", subsample=0.6, subsample_freq=1),
    **{
        f"lightgbm {name}": functools.partial(lgb_values, objective=name)
        for name in ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
    },
    "forest": lambda: ensemble.RandomForestRegressor(3, max_depth=4).fit(HOLED, MARGIN),
    "extra trees": lambda: ensemble.ExtraTreesRegressor(3, max_depth=4).fit(HOLED, TARGETS),
    "histograms": lambda: ensemble.HistGradientBoostingRegressor(max_iter=3).fit(HOLED, MARGIN),
    "boosting": lambda: ensemble.GradientBoostingRegressor(n_estimators=3, loss="huber").fit(WHOLE, MARGIN),
    "one for each target": lambda: MultiOutputRegressor(ensemble.RandomForestRegressor(3, max_depth=4)).fit(
        HOLED, TARGETS
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", REGRESSIONS)
def test_a_regressions_values_are_the_librarys(backend, name):
    model = REGRESSIONS[name]()
    imported = load_trees(model)
    rows = hard_rows(imported.trees, missing=name != "boosting")
    found = imported.predict(rows, backend=backend.name)
    np.testing.assert_allclose(found, model.predict(rows).reshape(len(rows), -1), rtol=1e-6, atol=1e-5)
    with pytest.raises(ModelError, match="no probabilities"):
        imported.predict_proba(rows)


def test_a_plain_booster_that_stopped_early_keeps_all_rounds_and_says_so():
    booster = fitted("xgboost, stopped early").get_booster()
    assert booster.best_iteration + 1 < booster.num_boosted_rounds()
    imported = load_trees(booster.save_raw("json"))
    assert f"booster[:{booster.best_iteration + 1}]" in imported.warnings[0]
    expected = booster.predict(xgboost.DMatrix(HOLED))
    np.testing.assert_allclose(imported.predict_proba(HOLED, backend="cpu"), expected, atol=1e-5)


CATEGORIES = np.abs(WHOLE[:, [3, 3]])
OF_CATEGORY = (CATEGORIES[:, 0] == 1).astype(int)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: xgb(booster="gblinear", max_depth=None), "gblinear"),
        (lambda: xgb(2, objective="binary:hinge"), "binary:hinge"),
        (lambda: xgb(2, objective="binary:logitraw"), "binary:logitraw"),
        (lambda: xgb(missing=0), "takes 0 for a missing value"),
        (lambda: xgb_values(abs(MARGIN), objective="count:poisson"), "count:poisson"),
        (lambda: xgb_values(LABELS[2], objective="reg:logistic"), "objective of another kind"),
        (lambda: lgb_values(reg_sqrt=True), "signed_square"),
        (
            lambda: ensemble.HistGradientBoostingRegressor("poisson", max_iter=1).fit(WHOLE, LABELS[3]),
            "poisson",
        ),
        (lambda: [xgb(), xgb()], "a regression for each target"),
        (lambda: [lgb_values(), xgb_values()], "different features"),
        (lambda: xgboost.XGBClassifier(n_estimators=1).fit(WHOLE, np.eye(3)[LABELS[3]]), "several targets"),
        (
            lambda: xgboost.XGBClassifier(
                n_estimators=1, enable_categorical=True, feature_types=["c", "c"]
            ).fit(CATEGORIES, OF_CATEGORY),
            "categorical",
        ),
        (lambda: xgb(n_estimators=0).get_booster(), "no trees"),
        (lambda: lgb(linear_tree=True), "linear_tree"),
        (lambda: lgb(zero_as_missing=True), "zero_as_missing"),
        (lambda: lgb(2, objective="cross_entropy_lambda"), "cross_entropy_lambda"),
        (lambda: lgb(2, objective=lambda y, raw: (raw - y, np.ones(len(y)))), "custom"),
        (
            lambda: lightgbm.LGBMClassifier(verbose=-1).fit(
                CATEGORIES, OF_CATEGORY, categorical_feature=[0, 1]
            ),
            "categorical",
        ),
        (
            lambda: ensemble.HistGradientBoostingClassifier(max_iter=1, categorical_features=[0]).fit(
                CATEGORIES, OF_CATEGORY
            ),
            "categorical",
        ),
        (
            lambda: learn(
                ensemble.GradientBoostingClassifier, 2, WHOLE, n_estimators=1, init=LogisticRegression()
            ),
            "init",
        ),
        (lambda: ensemble.RandomForestClassifier(1).fit(WHOLE, np.eye(3)[LABELS[3]]), "several targets"),
        (lambda: ensemble.RandomForestClassifier(1).fit(WHOLE, np.zeros(300)), "1 classes"),
        (lambda: learn(ensemble.BaggingClassifier, n_estimators=1), "RandomForestClassifier"),
        (ensemble.RandomForestClassifier, "not fitted"),
        (xgboost.XGBClassifier, "not fitted"),
        (dict, "can't be imported"),
        (lambda: b"", "not a model"),
        (lambda: json.dumps(lgb().booster_.dump_model()).encode(), "dump_model"),
    ],
)
def test_what_cannot_be_evaluated_exactly_is_refused(make, words):
    source = make()
    with pytest.raises(ModelError, match=words):
        load_trees(source)


def test_a_pickle_is_refused_unopened_with_the_way_to_convert_it(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    files = [pickle.dumps(Touch(), protocol) for protocol in range(6)]
    for compress in (0, 3, "gzip", "bz2", "xz", "lzma"):
        joblib.dump(Touch(), tmp_path / "model", compress=compress)
        files.append((tmp_path / "model").read_bytes())
    for content in files:
        with pytest.raises(ModelError, match=r"pickle.*save_model"):
            load_trees(content)
    assert not (tmp_path / "opened").exists()


def test_rows_of_another_width_are_refused():
    with pytest.raises(MismatchError, match=r"\(rows, 4\)"):
        load_trees(fitted("xgboost")).predict_proba(WHOLE[:, :3])


@functools.cache
def files():
    booster = xgb(n_estimators=1, max_depth=2, booster="dart").get_booster()
    text = lgb(n_estimators=1, num_leaves=3).booster_.model_to_string()
    text = text[: text.index("feature_importances")]
    values = xgboost.XGBRegressor(n_estimators=1, max_depth=1, n_jobs=1).fit(WHOLE, TARGETS).get_booster()
    return [
        bytes(booster.save_raw("json")),
        bytes(booster.save_raw("ubj")),
        text.encode(),
        bytes(values.save_raw("json")),
    ]


@settings(max_examples=300)
@given(
    which=st.integers(0, 3),
    place=st.integers(0, 10**6),
    patch=st.sampled_from(
        [None, b"", b"0", b"1", b"7", b"-1", b"2000000000", b"\0", b"\x03", b"\xff", b"\n"]
    ),
)
def test_a_damaged_file_is_refused_or_safe_to_run(which, place, patch):
    content = files()[which]
    place %= len(content)
    try:
        imported = load_trees(content[:place] + (b"" if patch is None else patch + content[place + 1 :]))
    except ModelError:
        return
    assert patch is not None or which == 2, "only LightGBM has bytes to spare at the end"
    predict = imported.predict if imported.is_regression else imported.predict_proba
    assert np.isfinite(predict(np.zeros((1, imported.width)), backend="cpu")).all()


def test_an_early_stopped_model_of_xgboost_1_is_refused_with_the_remedy():
    document = json.loads(xgb().get_booster().save_raw("json"))
    document["learner"]["attributes"]["best_iteration"] = "0"
    del document["learner"]["gradient_booster"]["model"]["iteration_indptr"]
    with pytest.raises(ModelError, match="Load it in XGBoost 2 or later"):
        load_trees(json.dumps(document).encode())
