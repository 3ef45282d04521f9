import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from nervelane.kernels.ops import linear
from tests.support.kernels import CHANNEL_COUNTS, noise, scores


def probabilities(backend, weights, bias, features):
    return scores(
        backend, lambda rows, out: linear.bind(backend, weights, bias, rows, out), features, len(bias)
    )


@pytest.mark.parametrize("width", CHANNEL_COUNTS)
def test_agrees_with_scikit_learn(backend, width):
    features = noise(60, width, scale=1.0)
    fitted = LogisticRegression().fit(features.astype(np.float64), np.arange(60) % 5)
    found = probabilities(backend, fitted.coef_, fitted.intercept_, features)
    np.testing.assert_allclose(found, fitted.predict_proba(features.astype(np.float64)), atol=1e-6)


@pytest.mark.parametrize("classes", [2, 40, 256])
def test_huge_margins_and_many_classes(backend, classes):
    weights, features = noise(classes, 9).astype(np.float64), noise(5, 9, seed=1)
    found = probabilities(backend, weights, np.zeros(classes), features)
    np.testing.assert_allclose(found, softmax(features @ weights.T, axis=1), atol=1e-6)
