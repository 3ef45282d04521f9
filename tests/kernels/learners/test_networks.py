"""The SVM, the extreme learning machine and the perceptron, against scikit-learn and NumPy."""

import functools

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import linear_model, neural_network
from sklearn.svm import SVC

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import DataError
from nervelane.kernels.learners import elm, svc
from nervelane.kernels.learners.probabilities import sharpness
from nervelane.kernels.ops import mlp, network, svm
from nervelane.kernels.ops.growth import TrainingRows


def rows_of(rows, width, classes, seed=0, apart=2.0):
    random = np.random.default_rng(seed)
    labels = random.permutation(rows) % classes
    means = apart * np.random.default_rng(9).normal(size=(classes, width)) / width**0.5
    features = (means[labels] + random.normal(size=(rows, width))).astype(np.float32)
    return TrainingRows(features, labels, random.uniform(0.5, 2, rows))


def outputs(backend, fitted, activation, rows, softmax=False):
    bind = functools.partial(network.bind, backend, fitted, activation, softmax=softmax)
    return network.apply(backend, bind, rows, len(fitted.bias))


def margins(backend, machine, rows, coupled=False):
    bind = functools.partial(svm.bind, backend, machine, coupled=coupled)
    return network.apply(backend, bind, rows, len(machine.ends if coupled else machine.bias))


@pytest.mark.parametrize(("width", "units", "count"), [(1, 1, 2), (70, 45, 19)])
@pytest.mark.parametrize("activation", network.ACTIVATIONS)
def test_a_network_is_its_formula_in_any_tiles(backend, monkeypatch, activation, width, units, count):
    random = np.random.default_rng(0)
    parts = 9 + random.normal(size=width), random.random(width), random.normal(size=(units, width))
    layer = network.Layer(*(part.astype(np.float32) for part in (*parts, random.random(units) / width)))
    fitted = network.Network(layer, random.normal(size=(count, units)), random.normal(size=count))
    rows = (9 + random.normal(size=(7, width))).astype(np.float32)
    seen = (rows.astype(float) - layer.centre) * layer.scales
    hidden = {
        "relu": np.maximum(seen @ layer.units.T + layer.offsets, 0),
        "tanh": np.tanh(seen @ layer.units.T + layer.offsets),
        "gaussian": np.exp(-layer.offsets * ((seen[:, None] - layer.units) ** 2).sum(axis=2)),
    }[activation]
    expected, whole = hidden @ fitted.weights.T + fitted.bias, outputs(backend, fitted, activation, rows)
    np.testing.assert_allclose(whole, expected, atol=1e-4)
    monkeypatch.setattr(network, "_BATCH_ROWS", 3)
    np.testing.assert_array_equal(outputs(backend, fitted, activation, rows), whole)
    np.testing.assert_allclose(
        outputs(backend, fitted, activation, rows, True), softmax(expected, 1), atol=1e-4
    )


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_feature_that_is_not_finite_gives_no_probability(backend, bad):
    data, cpu = rows_of(30, 1, 3), get_backend("cpu")
    fitted = elm.fit(cpu, data, 3, 1, 1.0, 0)
    features, scores = backend.upload(np.float32([[bad]])), backend.zeros((1, 3), np.float32)
    steps = [network.bind(backend, fitted, name, features, scores, softmax=True) for name in ("relu", "tanh")]
    for step in [*steps, svm.bind(backend, svc.fit(cpu, data, 1, None)[0], features, scores)]:
        scores.fill(0)
        step(1)
        assert np.isnan(backend.download(scores)).all()


@pytest.mark.parametrize(
    ("rows", "width", "classes", "cost", "gamma"),
    [(300, 7, 2, 1, None), (130, 40, 4, 10, 0.01), (40, 3, 3, 1e-3, 0.5)],
)
def test_the_svm_has_libsvms_margins(backend, rows, width, classes, cost, gamma):
    data, new = rows_of(rows, width, classes), rows_of(20, width, classes, seed=1).rows
    offsets = np.float32(300 + np.arange(width))
    data, new = data._replace(rows=data.rows + offsets), new + offsets
    machine, converged = svc.fit(backend, data, cost, gamma, 1e-4)
    oracle = SVC(C=cost, gamma=gamma or "scale", tol=1e-6, decision_function_shape="ovo").fit(*data)
    expected = oracle.decision_function(new).reshape(len(new), -1) * (-1 if classes == 2 else 1)
    np.testing.assert_allclose(margins(backend, machine, new), expected, atol=2e-3)
    assert converged
    assert np.abs(np.diff(machine.ends, prepend=0) - oracle.n_support_).max() <= 1


def test_the_svms_slope_comes_from_consecutive_held_out_thirds(backend):
    rows, labels, weights = rows_of(90, 4, 2)
    held_out = np.zeros(90)
    for third in range(3):
        out = np.isin(range(90), [np.flatnonzero(labels == label).reshape(3, -1)[third] for label in (0, 1)])
        held_out[out] = (
            SVC(gamma=0.3).fit(rows[~out], labels[~out], weights[~out]).decision_function(rows[out])
        )
    soft = np.where(labels, 1 - 1 / 94, 1 / 94)
    oracle = linear_model.LogisticRegression(C=1e9, fit_intercept=False, tol=1e-8).fit(
        np.tile(held_out, 2)[:, None], np.repeat([1, 0], 90), np.r_[soft * weights, (1 - soft) * weights]
    )
    machine, _ = svc.fit(backend, TrainingRows(rows, labels, weights), 1, 0.3)
    np.testing.assert_allclose(machine.slopes, oracle.coef_[0], rtol=5e-3)
    expected = expit(machine.slopes * margins(backend, machine, rows[:9]))
    np.testing.assert_allclose(margins(backend, machine, rows[:9], True)[:, :1], expected, atol=1e-6)


def test_pairs_that_agree_give_their_probabilities_back(backend):
    shares = np.random.default_rng(0).dirichlet(np.ones(35))
    one, other = np.triu_indices(35, 1)
    layer = network.Layer.unscaled(np.zeros((35, 1)), np.ones(35))
    ends, bias = np.arange(1, 36, dtype=np.int32), np.log(shares[one] / shares[other])
    machine = svm.Machine(layer, ends, np.zeros((34, 35)), bias / 2, np.full(len(bias), 2.0))
    np.testing.assert_allclose(margins(backend, machine, np.zeros((1, 1)), True)[0], shares, rtol=1e-5)


def test_the_svm_takes_equal_rows_and_a_class_of_one(backend):
    rows, labels = np.float32([[0], [0], [0], [0], [5]]), np.array([0, 1, 0, 1, 2])
    machine, converged = svc.fit(backend, TrainingRows(rows, labels, np.ones(5)), 10, 1.0)
    found = margins(backend, machine, rows, True)
    assert converged
    assert found[0, 0] == pytest.approx(found[0, 1], abs=1e-3)
    assert found[4].argmax() == 2


@pytest.mark.gpu
def test_waves_and_short_launches_change_no_bit_and_giving_up_is_told(monkeypatch):
    from nervelane.kernels.ops.smo import cuda

    fit = functools.partial(svc.fit, get_backend("cuda"), rows_of(70, 5, 3), 1, None)
    whole, _ = fit()
    monkeypatch.setattr(cuda, "_MOST_WAVE_BYTES", 1)
    monkeypatch.setattr(cuda, "_LAUNCH_STEPS", 7)
    np.testing.assert_equal(fit(), (whole, True))
    monkeypatch.setattr(cuda, "most_steps", lambda rows: 7)
    assert not fit()[1]


def test_the_elm_is_ridge_regression_on_its_units(backend, monkeypatch):
    monkeypatch.setattr(elm, "_CHUNK_VALUES", 37 * 50)
    rows, labels, weights = rows_of(120, 6, 3)
    values = np.c_[np.sin(rows[:, 0]), 5 + rows[:, 1] * rows[:, 2]].astype(float)
    fitted = elm.fit(backend, TrainingRows(rows, values, weights), None, 37, 0.3, seed=4)
    hidden = np.tanh(rows.astype(float) @ fitted.layer.units.T + fitted.layer.offsets)
    ridge = linear_model.Ridge(0.3)
    np.testing.assert_allclose(fitted.weights, ridge.fit(hidden, values, weights).coef_, atol=1e-8)
    np.testing.assert_allclose(outputs(backend, fitted, "tanh", rows), ridge.predict(hidden), atol=1e-4)

    runs, targets = elm._runs(labels), np.eye(3)[labels]
    rests = [np.setdiff1d(range(120), run) for run in runs]
    held_out = [
        ridge.fit(hidden[rest], targets[rest], weights[rest]).predict(hidden[run])
        for run, rest in zip(runs, rests, strict=True)
    ]
    factor = sharpness(np.vstack(held_out), labels[runs.ravel()], weights[runs.ravel()])
    fitted = elm.fit(backend, TrainingRows(rows, labels, weights), 3, 37, 0.3, seed=4)
    np.testing.assert_allclose(fitted.weights, factor * ridge.fit(hidden, targets, weights).coef_, atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("classes", "width", "units"), [(2, 32, 9), (35, 5, 32), (None, 40, 70)])
def test_the_perceptron_takes_scikit_learns_steps(backend, classes, width, units):
    rows, labels, weights = rows_of(75, width, classes or 2)
    answers = wanted = labels
    if not classes:
        wanted = rows[:, :3] ** 2 - np.average(rows[:, :3] ** 2, 0, weights)
        wanted /= np.sqrt(np.average(wanted**2, 0, weights))
        answers = 1000 * wanted - 70
    fitted = mlp.fit(
        backend, TrainingRows(rows, answers, weights), classes, mlp.Options(units, 3, 20, 0.01, 0.5, 7)
    )
    kind = neural_network.MLPClassifier if classes else neural_network.MLPRegressor
    settings = {"alpha": 0.5, "batch_size": 20, "learning_rate_init": 0.01, "max_iter": 3, "random_state": 7}
    oracle = kind(hidden_layer_sizes=(units,), **settings).fit(rows.astype(float), wanted, weights)
    found = outputs(backend, fitted, "relu", rows, bool(classes))
    if classes:
        np.testing.assert_allclose(found, oracle.predict_proba(rows), atol=1e-4)
    else:
        np.testing.assert_allclose((found + 70) / 1000, oracle.predict(rows), atol=1e-4)


def test_a_perceptron_that_diverges_says_so(backend):
    rows, _, weights = rows_of(20, 3, 2)
    with pytest.raises(DataError, match="Lower the learning rate"):
        mlp.fit(backend, TrainingRows(1e30 * rows, rows, weights), None, mlp.Options(4, 3, 10, 1, 0, 0))


def test_sharpness_finds_the_true_factor_and_stays_finite():
    random = np.random.default_rng(0)
    scores = random.normal(size=(20_000, 4))
    labels = (3 * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    for scale in (0.05, 1, 100):
        assert sharpness(scale * scores, labels, np.ones(20_000)) == pytest.approx(3 / scale, rel=0.04)
    assert 2 < sharpness(np.eye(2)[[0, 1] * 20], np.array([0, 1] * 20), np.ones(40)) < 5
    assert 0 < sharpness(-scores, labels, np.ones(20_000)) < 0.01


def test_confidence_is_the_share_of_new_rows_that_are_right():
    cpu, data, new = get_backend("cpu"), rows_of(900, 4, 3), rows_of(3000, 4, 3, seed=1)
    for found in (
        margins(cpu, svc.fit(cpu, data, 0.3, 0.05)[0], new.rows, True),
        outputs(cpu, elm.fit(cpu, data, 3, 100, 10, 0), "tanh", new.rows, True),
    ):
        confidence, right = found.max(axis=1), found.argmax(axis=1) == new.answers
        for third in np.split(np.argsort(confidence), 3):
            assert confidence[third].mean() == pytest.approx(right[third].mean(), abs=0.05)
