import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.boosting import AdaBoost, GradientBoosting
from nervelane.pipelines.stages.forest import DecisionTree, ExtraTrees, RandomForest
from nervelane.pipelines.stages.linear import Lda, Logistic
from nervelane.pipelines.stages.neighbors import Knn
from tests.support.kernels import noise, scores
from tests.support.tables import table


def answers(backend, stage, features, labels, new):
    classes = labels.max() + 1
    learned = stage.fit(Examples(features, labels, classes, backend, seed=3))
    stage.check_learned(learned, features.shape[1])
    return scores(backend, lambda rows, out: stage.bind(backend, learned, rows, out), new, classes), learned


def oracles(classes):
    lda = {"solver": "lsqr", "priors": np.full(classes, 1 / classes)}
    return [
        (Lda(), LinearDiscriminantAnalysis(shrinkage="auto", **lda)),
        (Lda(shrinkage=0.3), LinearDiscriminantAnalysis(shrinkage=0.3, **lda)),
        (Lda(shrinkage=0), LinearDiscriminantAnalysis(**lda)),
        (Logistic(penalty=4), LogisticRegression(C=0.25, class_weight="balanced")),
        (
            DecisionTree(max_depth=2),
            DecisionTreeClassifier(max_depth=2, min_samples_leaf=5, class_weight="balanced"),
        ),
        (Knn(neighbors=1), KNeighborsClassifier(1)),
    ]


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("which", range(6))
def test_probabilities_are_scikit_learns(backend, classes, which):
    stage, oracle = oracles(classes)[which]
    labels = np.minimum(np.arange(200) % 7, classes - 1)
    features, new = (
        noise(200, 6) + np.float32(1000) + 10 * labels[:, None].astype(np.float32),
        noise(20, 6, 1) + 1000,
    )
    oracle = make_pipeline(StandardScaler(), oracle).fit(features.astype(np.float64), labels)
    found, _ = answers(backend, stage, features, labels, new)
    np.testing.assert_allclose(found, oracle.predict_proba(new.astype(np.float64)), atol=1e-5)


def test_lda_without_shrinkage_takes_a_feature_that_repeats_another(backend):
    features, labels, _ = table(200, 4, 3)
    twice = np.column_stack([features, 2 * features[:, 0]])
    plain, repeated = (
        answers(backend, Lda(shrinkage=0), rows, labels, rows)[0] for rows in (features, twice)
    )
    np.testing.assert_allclose(repeated, plain, atol=1e-5)


@pytest.mark.parametrize(
    "stage",
    [
        DecisionTree(),
        RandomForest(trees=30),
        ExtraTrees(trees=2),
        GradientBoosting(rounds=4),
        AdaBoost(rounds=1),
        Knn(neighbors=250),
    ],
    ids=lambda stage: stage.stage,
)
def test_a_rare_class_counts_as_much_as_a_common_one(backend, stage):
    # At 0 there are a half of the rare class's windows and a quarter of the common one's.
    features = np.repeat(np.float32([0, 1, 0, 1]), [200, 600, 50, 50])[:, None]
    found, _ = answers(backend, stage, features, np.repeat([0, 1], [800, 100]), np.zeros((1, 1)))
    assert 0.55 < found[0, 1] < 0.72


def test_boosting_stops_early_on_noise_and_reports_the_features_that_matter(backend):
    features, labels, _ = table(300, 8, 2)
    stage = GradientBoosting(rounds=25, max_depth=2, patience=3)
    assert len(answers(backend, stage, features, np.arange(300) % 2, features)[1]["roots"]) < 10
    learned = answers(backend, stage, features, labels, features)[1]
    assert len(learned["roots"]) >= 10
    assert learned["importance"][:4].sum() > 0.9
