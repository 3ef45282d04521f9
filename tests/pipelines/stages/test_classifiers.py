import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.forest import ExtraTrees, RandomForest
from nervelane.pipelines.stages.linear import Lda, Logistic
from tests.support.kernels import noise, scores


def oracles(classes):
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto", priors=np.full(classes, 1 / classes))
    forest = {"n_estimators": 7, "class_weight": "balanced", "random_state": 3}
    return [
        (Lda(), make_pipeline(StandardScaler(), lda)),
        (
            Logistic(penalty=4),
            make_pipeline(StandardScaler(), LogisticRegression(C=0.25, class_weight="balanced")),
        ),
        (RandomForest(trees=7), RandomForestClassifier(**forest)),
        (ExtraTrees(trees=7), ExtraTreesClassifier(**forest)),
    ]


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("which", range(4))
def test_probabilities_are_scikit_learns(backend, classes, which):
    stage, oracle = oracles(classes)[which]
    labels = np.minimum(np.arange(200) % 7, classes - 1)
    features, new = (
        noise(200, 6) + np.float32(1000) + 10 * labels[:, None].astype(np.float32),
        noise(20, 6, 1) + 1000,
    )
    learned = stage.fit(Examples(features, labels, classes, backend, seed=3))
    found = scores(backend, lambda rows, out: stage.bind(backend, learned, rows, out), new, classes)
    expected = oracle.fit(features.astype(np.float64), labels).predict_proba(new.astype(np.float64))
    np.testing.assert_allclose(found, expected, atol=1e-5)
