"""scikit-learn's estimators that aren't trees. Their own answers are the expected ones."""

import functools

import numpy as np
import pandas
import pytest
from sklearn import linear_model, preprocessing, svm
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nervelane.kernels.ops import network
from nervelane.pipelines import MismatchError, ModelError, TrainingError, adapt, export_features, import_model
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.models.file import from_bytes, to_bytes
from tests.support.models import altered, emg, grip, signal_of
from tests.support.networks import exported, exported_force

pytestmark = pytest.mark.filterwarnings("ignore")

SIGNAL = signal_of(emg(1))[1000:7000]


def perceptron(kind, activation, *hidden):
    return kind(
        hidden_layer_sizes=hidden, activation=activation, max_iter=15, learning_rate_init=0.03, random_state=0
    )


@functools.cache
def new_rows():
    return export_features(grip(), [altered(emg(1), SIGNAL, labels=["fist"] * 6000)], backend="cpu").features


def answers(model, backend):
    return Decoder(from_bytes(to_bytes(model)), backend, live=True).decode([SIGNAL])[3:]


def fitted(steps, classes):
    table = exported()
    among = table.labels >= 5 - classes
    theirs = make_pipeline(*steps).fit(table.features[among], table.labels[among])
    return theirs, import_model(theirs, table, classes=table.class_names[-classes:], backend="cpu")


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    "steps",
    [
        [LinearDiscriminantAnalysis()],
        [preprocessing.MinMaxScaler(), StandardScaler(with_mean=False), linear_model.LogisticRegression()],
        [preprocessing.RobustScaler(), perceptron(MLPClassifier, "relu", 9, 7)],
        [StandardScaler(), perceptron(MLPClassifier, "logistic", 24, 16)],
        [StandardScaler(), perceptron(MLPClassifier, "tanh", 9)],
        [StandardScaler(), perceptron(MLPClassifier, "identity", 9, 7)],
    ],
    ids=str,
)
def test_probabilities_are_scikit_learns(backend, steps, classes):
    theirs, model = fitted(steps, classes)
    np.testing.assert_allclose(answers(model, backend), theirs.predict_proba(new_rows()), atol=1e-4)
    assert model.describe()["warnings"] == []


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    "last",
    [
        svm.SVC(),
        svm.SVC(kernel="linear"),
        svm.NuSVC(nu=0.2, kernel="sigmoid", gamma=0.01, coef0=-0.5),
        svm.LinearSVC(),
        linear_model.RidgeClassifier(),
    ],
    ids=str,
)
def test_one_without_probabilities_gives_its_classes_and_says_so(backend, last, classes):
    theirs, model = fitted([StandardScaler(), last], classes)
    found = answers(model, backend)
    is_clear = np.ones(len(found), bool)
    if classes > 2 and hasattr(
        last, "support_"
    ):  # Its vote may differ from the coupling where a pair is close.
        margins = theirs.set_params(
            **{f"{theirs.steps[-1][0]}__decision_function_shape": "ovo"}
        ).decision_function(new_rows())
        bind = functools.partial(
            model.recipe.classifiers[0].bind, backend, model.learned["classifiers.0"], coupled=False
        )
        np.testing.assert_allclose(network.apply(backend, bind, new_rows(), 10), margins, atol=1e-4)
        is_clear = found.max(axis=1) > 0.7
    np.testing.assert_array_equal(
        theirs.classes_[found.argmax(axis=1)][is_clear], theirs.predict(new_rows())[is_clear]
    )
    assert np.median(found.max(axis=1)) > 0.9
    assert "were fitted to the exported rows" in model.describe()["warnings"][0]


@pytest.mark.skipif("probability" not in svm.SVC().get_params(), reason="scikit-learn has dropped it")
def test_a_machine_with_probabilities_keeps_them(backend):
    theirs, model = fitted([StandardScaler(), svm.SVC(probability=True, random_state=0)], 2)
    np.testing.assert_allclose(answers(model, backend), theirs.predict_proba(new_rows()), atol=0.01)


@pytest.mark.parametrize(
    "last",
    [
        linear_model.Ridge(),
        linear_model.Lasso(0.01),
        svm.SVR(C=50),
        svm.SVR(kernel="linear"),
        perceptron(MLPRegressor, "relu", 30),
    ],
    ids=str,
)
def test_a_regressions_values_are_scikit_learns(backend, last):
    table = exported_force()
    theirs = make_pipeline(StandardScaler(), last).fit(table.features, table.targets[:, 0])
    model = import_model(theirs, table, check=False, backend="cpu")
    low, high = model.controls[0].range
    np.testing.assert_allclose(
        answers(model, backend)[:, 0], (theirs.predict(new_rows()) - low) / (high - low), atol=1e-4
    )


def test_named_columns_may_be_picked_and_it_may_vote_beside_a_model(backend):
    table = exported()
    some = pandas.DataFrame(table.features, columns=table.feature_names).iloc[:, ::-2]
    theirs = make_pipeline(StandardScaler(), perceptron(MLPClassifier, "relu", 9)).fit(some, table.labels)
    model = import_model(theirs, table, beside=grip(), backend="cpu")
    expected = (theirs.predict_proba(new_rows()[:, ::-2]) + answers(grip(), backend)) / 2
    np.testing.assert_allclose(answers(model, backend), expected, atol=1e-4)
    with pytest.raises(TrainingError, match="can't be adapted"):
        adapt(model, [emg(1)], backend="cpu")


def test_what_can_not_be_imported_exactly_is_refused():
    table, force = exported(), exported_force()
    for steps, words in (
        ([PCA(5), linear_model.RidgeClassifier()], "PCA can't be imported"),
        ([preprocessing.MinMaxScaler(clip=True), linear_model.RidgeClassifier()], "without clip"),
        ([svm.SVC(kernel="poly")], "rbf, linear or sigmoid"),
    ):
        with pytest.raises(ModelError, match=words):
            import_model(make_pipeline(*steps).fit(table.features, table.labels), table, backend="cpu")
    counts = make_pipeline(StandardScaler(), linear_model.PoissonRegressor()).fit(
        force.features, force.targets[:, 0]
    )
    with pytest.raises(ModelError, match="not linear"):
        import_model(counts, force, backend="cpu")
    scaled = svm.SVC().fit(StandardScaler().fit_transform(table.features), table.labels)
    with pytest.raises(MismatchError, match="into a Pipeline"):
        import_model(scaled, table, backend="cpu")
