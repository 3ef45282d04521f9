"""Linear classifiers. scikit-learn fits them, and one kernel runs them."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from nervelane.kernels import linear
from nervelane.kernels.backend import Array, Backend, Step
from nervelane.pipelines.errors import TrainingError
from nervelane.pipelines.stages.base import Classifier, Examples, Learned, Shapes

_MOST_LDA_FEATURES = 5000


class _Linear(Classifier):
    @abstractmethod
    def _estimator(self, examples: Examples) -> Any:
        """An unfitted scikit-learn classifier with `coef_` and `intercept_`."""

    def _scales(self, deviations: NDArray[np.float64]) -> NDArray[np.float64]:
        return deviations

    def shapes(self, width: int, classes: int) -> Shapes:
        return {"weights": (np.float64, (classes, width)), "bias": (np.float64, (classes,))}

    def fit(self, examples: Examples) -> Learned:
        features = examples.features.astype(np.float64)
        mean, deviations = features.mean(axis=0), features.std(axis=0)
        # A feature that never varied, as on a flat channel, must not get a weight from its rounding noise.
        varies = deviations > 1e-6 * np.abs(mean) + 1e-9
        if not varies.any():
            raise TrainingError("No feature varies in these recordings. Check that the signal isn't flat.")
        scales = self._scales(deviations[varies])
        fitted = self._estimator(examples).fit((features[:, varies] - mean[varies]) / scales, examples.labels)
        # With two classes, scikit-learn keeps only the second one's margin over the first.
        rows = len(fitted.intercept_)
        weights, bias = np.zeros((examples.classes, len(mean))), np.zeros(examples.classes)
        weights[-rows:, varies] = fitted.coef_ / scales
        bias[-rows:] = fitted.intercept_
        return {"weights": weights, "bias": bias - weights @ mean}

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        return linear.bind(backend, learned["weights"], learned["bias"], features, scores)


class Lda(_Linear):
    """Linear discriminant analysis."""

    stage: Literal["lda"] = "lda"
    shrinkage: Literal["auto"] | Annotated[float, Field(ge=0, le=1)] = "auto"
    """How far the covariance moves toward its diagonal. `auto` is the estimate of Ledoit and Wolf."""

    def _estimator(self, examples: Examples) -> Any:
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        width = examples.features.shape[1]
        if width > _MOST_LDA_FEATURES:
            raise TrainingError(
                f"LDA takes at most {_MOST_LDA_FEATURES} features, and this recipe makes {width}. "
                "Use the preset emg-classic, fewer channels, or the classifier logistic."
            )
        priors = np.full(examples.classes, 1 / examples.classes)
        return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=self.shrinkage, priors=priors)


class Logistic(_Linear):
    """Multinomial logistic regression."""

    stage: Literal["logistic"] = "logistic"
    penalty: float = Field(1.0, ge=1e-9, le=1e9)
    """The strength of the L2 penalty: 1 / C in scikit-learn's terms."""
    standardize: bool = True
    """Scale each feature to unit variance first. Tangent vectors already share a scale."""

    def _scales(self, deviations: NDArray[np.float64]) -> NDArray[np.float64]:
        return deviations if self.standardize else np.ones_like(deviations)

    def _estimator(self, examples: Examples) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=1 / self.penalty, class_weight="balanced", max_iter=1000)
