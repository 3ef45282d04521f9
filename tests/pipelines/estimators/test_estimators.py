import pickle

import joblib
import numpy as np
import pytest
from sklearn import neighbors
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from nervelane.kernels.backends import get_backend
from nervelane.pipelines import BackendError, NervelaneError, estimators
from tests.support.tables import curves, table

NAMES = [name for name in estimators.__all__ if "Cascade" not in name]
WEIGHTS = "check_sample_weight_equivalence_on_dense_data"
RANDOM = {WEIGHTS: "A repeated row changes the bootstrap's draws, as in scikit-learn's own forests."}
PURE = {"check_class_weight_classifiers": "A leaf of one class stays so under any weights."}
FOLDS = {WEIGHTS: "A repeated row changes the folds or the batches."}
EXCEPTIONS = {
    **dict.fromkeys(("SVC", "ELMClassifier", "MLPClassifier", "MLPRegressor"), FOLDS),
    "GradientBoostingClassifier": {WEIGHTS: "On the GPU, rounding then picks another of two equal cuts."},
    "DecisionTreeClassifier": PURE,
    "ExtraTreesClassifier": PURE,
    "RandomForestClassifier": RANDOM | PURE,
    "RandomForestRegressor": RANDOM,
}


def small(name, backend, **settings):
    estimator = getattr(estimators, name)(backend=backend.name)
    fewer = {"n_estimators": 5, "n_hidden": 24, "random_state": 0}
    fewer |= (
        {"max_iter": 15 if "Classifier" in name else 50, "learning_rate_init": 0.08} if "MLP" in name else {}
    )
    return estimator.set_params(**{k: v for k, v in fewer.items() if k in estimator.get_params()} | settings)


def result(estimator, rows, answers):
    if hasattr(estimator, "fit_resample"):
        return estimator.fit_resample(rows, answers)[0]
    method = next(name for name in ("transform", "predict_proba", "predict") if hasattr(estimator, name))
    return getattr(estimator.fit(rows, answers), method)(rows)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_scikit_learns_checks(backend, name):
    with joblib.parallel_config("sequential"):  # A pool of threads takes longer to start than these fits.
        checks = check_estimator(
            small(name, backend), expected_failed_checks=EXCEPTIONS.get(name), on_fail=None
        )
    assert {check["check_name"]: check["exception"] for check in checks if check["status"] == "failed"} == {}
    assert sum(check["status"] == "passed" for check in checks) > 35


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_cupy_arrays_give_the_same_bits_as_numpys(backend, name):
    cuda = get_backend("cuda")
    rows, labels, _ = table(90, 5, 3)
    expected = result(small(name, backend), rows, labels)
    found = result(small(name, backend), cuda.upload(rows.T).T, cuda.upload(labels))
    assert isinstance(found, np.ndarray) == (name != "FastICA" and (name != "SMOTE" or backend is not cuda))
    np.testing.assert_allclose(
        get_backend("cpu").adopt(found), expected, atol=2e-3 if name == "FastICA" else 0
    )


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("RandomForestClassifier", "n_estimators", 0),
        ("ExtraTreesRegressor", "max_features", 1.5),
        ("DecisionTreeClassifier", "max_depth", 2.5),
        ("GradientBoostingClassifier", "learning_rate", float("nan")),
        ("KNeighborsClassifier", "weights", "near"),
        ("FastICA", "fun", "tanh"),
    ],
)
def test_a_bad_setting_is_named(name, setting, value):
    with pytest.raises(NervelaneError, match=f"{setting} of {name} is {value!r}"):
        small(name, get_backend("cpu"), **{setting: value}).fit(*table(30, 3, 2)[:2])


def test_rules_name_the_features_and_the_classes(backend):
    rows = np.array([[7, 0], [7, 0], [7, 0.25], [7, 1], [7, 0.25], [7, 0.25], [7, 1]])
    tree = estimators.DecisionTreeClassifier(backend=backend.name)
    tree.fit(rows, ["rest", "rest", "fist", "open", "fist", "rest", "open"])
    assert tree.rules(["MAV", "WL"]).splitlines() == [
        "if WL <= 0.625:",
        "  if WL <= 0.125: rest (100%)",
        "  if WL > 0.125: fist (67%)",
        "if WL > 0.625: open (100%)",
    ]
    assert (
        estimators.DecisionTreeRegressor(backend=backend.name).fit([[0], [0]], [3, 4]).rules()
        == "always: 3.5"
    )


def test_class_and_sample_weights_multiply_and_a_class_without_weight_gets_nothing(backend):
    rows, labels = np.zeros((6, 1)), list("aaabbc")

    def shares(class_weight, sample_weight):
        forest = small("ExtraTreesClassifier", backend, class_weight=class_weight)
        return forest.fit(rows, labels, sample_weight).predict_proba(rows[:1])[0]

    np.testing.assert_allclose(shares({"a": 1, "b": 3, "c": 1}, [1, 1, 2, 1, 1, 0]), [0.4, 0.6, 0], atol=1e-6)
    np.testing.assert_allclose(shares("balanced", [1, 1, 2, 0, 0, 9]), [0.5, 0, 0.5], atol=1e-6)


@pytest.mark.parametrize("name", [name for name in NAMES if name.endswith("Regressor")])
def test_an_offset_costs_regression_no_precision(backend, name):
    rows = table(150, 3, 2)[0]
    values = np.round(curves(rows, 2), 2)
    near, far = (result(small(name, backend), rows, values + offset) for offset in (0, 2**30))
    assert abs(np.std(far - 2**30 - values) - np.std(near - values)) < 0.02
    assert np.std(near - values) < 0.5 * values.std()


def test_boosting_stops_on_the_rows_that_it_is_given_or_on_its_own(backend):
    rows, labels, _ = table(200, 4, 2)
    boosted = small(
        "GradientBoostingClassifier", backend, n_estimators=20, early_stopping_rounds=2, max_depth=2
    )
    boosted.fit(rows, labels + 5, X_val=rows, y_val=6 - labels)
    assert (boosted.n_estimators_, len(boosted.validation_loss_)) == (1, 3)
    assert boosted.fit(rows, labels).n_estimators_ > 3
    with pytest.raises(NervelaneError, match=r"classes that y doesn't: \[2\]"):
        boosted.fit(rows, labels, X_val=rows, y_val=labels + 1)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_knn_is_scikit_learns_and_survives_a_copy(backend, weights):
    rows, labels, _ = table(200, 6, 3)
    found = pickle.loads(
        pickle.dumps(small("KNeighborsClassifier", backend, weights=weights).fit(rows[:150], labels[:150]))
    )
    oracle = neighbors.KNeighborsClassifier(weights=weights).fit(rows[:150], labels[:150])
    np.testing.assert_allclose(found.predict_proba(rows[100:]), oracle.predict_proba(rows[100:]), atol=1e-5)


def test_fastica_warns_starts_warm_and_inverts(backend):
    random = np.random.default_rng(0)
    signal = random.laplace(size=(2000, 4)) @ random.standard_normal((4, 6)) + 50
    ica = small("FastICA", backend, max_iter=2, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="2 iterations"):
        assert not ica.fit(signal).converged_
    sources = ica.set_params(max_iter=50).fit_transform(signal)
    assert (sources.shape, ica.converged_, ica.fit(signal).n_iter_) == ((2000, 4), True, 1)
    np.testing.assert_allclose(sources.std(axis=0), 1, rtol=1e-6)
    np.testing.assert_allclose(ica.inverse_transform(ica.transform(signal)), signal, atol=1e-6)


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_too_little_memory_is_a_clear_error_and_the_next_fit_works(name):
    import cupy

    cuda, pool = get_backend("cuda"), cupy.cuda.MemoryPool()
    rows, labels, _ = table(4000, 100, 3)
    pool.set_limit(1 << 20)
    with cupy.cuda.using_allocator(pool.malloc), pytest.raises(BackendError, match="too little free memory"):
        result(small(name, cuda), np.tile(rows, (10, 1)), np.tile(labels, 10))
    assert np.isfinite(result(small(name, cuda), rows[:60, :4] ** 3, labels[:60])).all()
