"""Linear classifiers, and what they share with linear regression. One kernel runs them."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from nervelane.kernels.backends import Array, Backend, Step
from nervelane.kernels.learners import discriminant
from nervelane.kernels.ops import linear
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.stages.base import Classifier, Examples, Member
from nervelane.pipelines.stages.scaling import spread_of

_MOST_LDA_FEATURES = 5000

_Fit = tuple[NDArray[np.float64], NDArray[np.float64]]


class LinearMember(Member):
    """Its scores are a linear map of the row, with a softmax for a classifier."""

    def shapes(self, width: int, outputs: int) -> Shapes:
        return {"weights": (np.float64, (outputs, width)), "bias": (np.float64, (outputs,))}

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        softmax = isinstance(self, Classifier)
        return linear.bind(backend, learned["weights"], learned["bias"], features, scores, softmax=softmax)


@dataclass(frozen=True)
class _Standardised:
    """Reads like the `used` features, centred and scaled in float64. Only the rows asked for are made."""

    features: Array
    used: Array
    mean: Array
    scales: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.features), len(self.used)

    def __getitem__(self, rows: Array) -> Array:
        made = self.features[rows].take(self.used, axis=1).astype(np.float64)
        made -= self.mean[self.used]
        made /= self.scales[self.used]
        return made


class _Linear(LinearMember, Classifier):
    @abstractmethod
    def _solve(self, examples: Examples, features: _Standardised) -> _Fit:
        """The weights and biases for these features, which are on the back end."""

    def _scales(self, deviations: Array) -> Array:
        return deviations

    def fit(self, examples: Examples) -> Learned:
        backend = examples.backend
        with backend.batch():
            features = backend.adopt(examples.features)
            mean, deviations, varies = spread_of(features)
            used, scales = np.flatnonzero(varies), self._scales(deviations)
            found, bias = self._solve(examples, _Standardised(features, used, mean, scales))
            mean, scales, used = map(backend.download, (mean, scales, used))
        weights = np.zeros((examples.classes, len(mean)))
        weights[:, used] = found / scales[used]
        return {"weights": weights, "bias": bias - weights @ mean}


class Lda(_Linear):
    """Linear discriminant analysis."""

    stage: Literal["lda"] = "lda"
    shrinkage: Literal["auto"] | Annotated[float, Field(ge=0, le=1)] = "auto"
    """How far the covariance moves toward its diagonal. `auto` is the estimate of Ledoit and Wolf."""
    temperature: float = Field(1.0, ge=0.1, le=1000)
    """Divides the margins. With many features LDA is too sure of itself, and drowns the others in a vote."""

    def _solve(self, examples: Examples, features: _Standardised) -> _Fit:
        width = examples.features.shape[1]
        if width > _MOST_LDA_FEATURES:
            raise TrainingError(
                f"LDA takes at most {_MOST_LDA_FEATURES} features, and this recipe makes {width}. "
                "Use the preset emg-classic, fewer channels, or the classifier logistic."
            )
        shrinkage = None if self.shrinkage == "auto" else self.shrinkage
        weights, bias = discriminant.fit(
            examples.backend, features, examples.labels, examples.classes, shrinkage
        )
        return weights / self.temperature, bias / self.temperature


class Logistic(_Linear):
    """Multinomial logistic regression. scikit-learn fits it on the CPU."""

    stage: Literal["logistic"] = "logistic"
    penalty: float = Field(1.0, ge=1e-9, le=1e9)
    """The strength of the L2 penalty: 1 / C in scikit-learn's terms."""
    standardize: bool = True
    """Scale each feature to unit variance first. Tangent vectors already share a scale."""

    def _scales(self, deviations: Array) -> Array:
        return deviations if self.standardize else np.ones_like(deviations)

    def _solve(self, examples: Examples, features: _Standardised) -> _Fit:
        from sklearn.linear_model import LogisticRegression

        fitted = LogisticRegression(class_weight="balanced", max_iter=1000)
        if "alpha" in fitted.get_params():  # scikit-learn 1.10 deprecates C, and needs Python 3.12.
            fitted.set_params(alpha=self.penalty)
        else:
            fitted.set_params(C=1 / self.penalty)
        fitted.fit(examples.backend.download(features[:]), examples.labels)
        # With two classes, scikit-learn keeps only the second one's margin over the first.
        absent = (examples.classes - len(fitted.intercept_), 0)
        return np.pad(fitted.coef_, (absent, (0, 0))), np.pad(fitted.intercept_, absent)
