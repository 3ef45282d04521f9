"""A single decision tree, random forests and extremely randomized trees."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field
from sklearn.utils.validation import check_is_fitted

from nervelane.kernels.backends import Array
from nervelane.kernels.errors import DataError
from nervelane.kernels.ops.growth import Growth, grow_forest
from nervelane.pipelines.estimators.base import ClassifierEstimator, RegressorEstimator
from nervelane.pipelines.estimators.trees import Count, TreeEstimator
from nervelane.pipelines.models.rules import as_rules, class_leaf

MaxFeatures = Literal["sqrt", "log2"] | Count | Annotated[float, Field(gt=0, le=1)] | None


@dataclass(eq=False, repr=False)
class _Tree(TreeEstimator):
    _: KW_ONLY
    max_depth: Count | None = None
    min_samples_leaf: Count = 1
    backend: str = "auto"

    def fit(self, X: Array, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree, trying every cut between two values of every feature."""
        data = self._lesson(X, y, sample_weight)
        growth = Growth("exact", self.max_depth, self.min_samples_leaf)
        self._grown = grow_forest(self._backend, data, classes=self._classes, growth=growth)
        return self

    def rules(self, feature_names: Sequence[str] | None = None) -> str:
        """The tree as indented text. The names default to the columns of the fitted data frame."""
        check_is_fitted(self)
        if feature_names is None:
            feature_names = getattr(self, "feature_names_in_", [f"x{n}" for n in range(self.n_features_in_)])
        if len(feature_names) != self.n_features_in_:
            raise DataError(
                f"The tree has {self.n_features_in_} features, but {len(feature_names)} are named."
            )
        return as_rules(self._grown.trees, feature_names, self._leaf_text)


@dataclass(eq=False, repr=False)
class DecisionTreeClassifier(_Tree, ClassifierEstimator):
    """A tree that splits by Gini's impurity. Of equally good cuts, the GPU takes the lowest feature's."""

    _: KW_ONLY
    class_weight: Any = None

    def _leaf_text(self, leaf: Any) -> str:
        return class_leaf(self.classes_[self._learned_classes], leaf)


class DecisionTreeRegressor(_Tree, RegressorEstimator):
    """A tree that splits by squared error, for one output or several."""

    def _leaf_text(self, leaf: Any) -> str:
        return ", ".join(f"{value:.6g}" for value in leaf + self._mean)


@dataclass(eq=False, repr=False)
class _Forest(TreeEstimator):
    _cuts: ClassVar[Literal["best", "random"]]
    n_estimators: Count = 100
    _: KW_ONLY
    max_depth: Count | None = None
    min_samples_leaf: Count = 1
    max_features: MaxFeatures = 1.0
    random_state: Any = None
    backend: str = "auto"

    def fit(self, X: Array, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. A random forest's each get a bootstrap sample, and extra trees get all rows."""
        data = self._lesson(X, y, sample_weight)
        self._grown = grow_forest(
            self._backend,
            data,
            classes=self._classes,
            growth=Growth(self._cuts, self.max_depth, self.min_samples_leaf, self._candidates()),
            trees=self.n_estimators,
            bootstrap=self._cuts == "best",
            seed=self._seed(),
        )
        return self

    def _candidates(self) -> int:
        width, wanted = self.n_features_in_, self.max_features
        if isinstance(wanted, str):
            return max(int(math.sqrt(width) if wanted == "sqrt" else math.log2(width)), 1)
        return max(int(wanted * width if isinstance(wanted, float) else wanted or width), 1)


@dataclass(eq=False, repr=False)
class _ForestClassifier(_Forest, ClassifierEstimator):
    _: KW_ONLY
    max_features: MaxFeatures = "sqrt"
    class_weight: Any = None


class RandomForestClassifier(_ForestClassifier):
    """A random forest. It averages its leaves' class shares."""

    _cuts = "best"


class RandomForestRegressor(_Forest, RegressorEstimator):
    """A random forest, for one output or several."""

    _cuts = "best"


class ExtraTreesClassifier(_ForestClassifier):
    """Extremely randomized trees: each candidate feature offers one random cut."""

    _cuts = "random"


class ExtraTreesRegressor(_Forest, RegressorEstimator):
    """Extremely randomized trees, for one output or several."""

    _cuts = "random"
