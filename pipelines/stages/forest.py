"""Forests. scikit-learn grows them, and one kernel runs them."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from nervelane.kernels import trees as kernel
from nervelane.kernels.backend import Array, Backend, Step
from nervelane.pipelines.stages.base import Classifier, Examples, Learned, Shapes


class _Forest(Classifier):
    _estimator: ClassVar[str]

    trees: int = Field(100, ge=1, le=10_000)
    max_depth: int | None = Field(None, ge=1, le=1000)
    min_leaf_windows: int = Field(1, ge=1, le=1_000_000)
    """The fewest training windows in a leaf."""

    def shapes(self, width: int, classes: int) -> Shapes:
        return {
            "roots": (np.int32, (self.trees,)),
            "feature": (np.int32, ("splits",)),
            "threshold": (np.float32, ("splits",)),
            "children": (np.int32, ("splits", 2)),
            "leaves": (np.float32, ("leaves", classes)),
        }

    def fit(self, examples: Examples) -> Learned:
        from sklearn import ensemble

        forest = getattr(ensemble, self._estimator)(
            n_estimators=self.trees,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_leaf_windows,
            class_weight="balanced",
            random_state=examples.seed,
            n_jobs=-1,
        )
        return flatten_forest(forest.fit(examples.features, examples.labels))._asdict()

    def check_learned(self, learned: Learned, width: int) -> None:
        if fault := kernel.find_fault(kernel.Trees(**learned), width):
            raise ValueError(fault)
        if np.any(learned["leaves"] < 0) or not np.allclose(learned["leaves"].sum(axis=1), 1, atol=1e-4):
            raise ValueError("a leaf doesn't hold probabilities")

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        return kernel.bind(backend, kernel.Trees(**learned), features, scores)


class RandomForest(_Forest):
    """A random forest."""

    _estimator = "RandomForestClassifier"
    stage: Literal["random_forest"] = "random_forest"


class ExtraTrees(_Forest):
    """Extremely randomized trees."""

    _estimator = "ExtraTreesClassifier"
    stage: Literal["extra_trees"] = "extra_trees"


def flatten_forest(forest: Any) -> kernel.Trees:
    """A fitted scikit-learn forest of classification trees, as the kernel's arrays."""
    grown = [estimator.tree_ for estimator in forest.estimators_]
    starts = np.cumsum([0] + [tree.node_count for tree in grown[:-1]])
    children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in grown])
    is_split = children[:, 0] >= 0
    children += np.repeat(starts, [tree.node_count for tree in grown])[:, None]
    values = np.vstack([tree.value[:, 0] for tree in grown])[~is_split]
    shares = (values / values.sum(axis=1, keepdims=True)).astype(np.float32)
    leaves, leaf_of = np.unique(shares, axis=0, return_inverse=True)
    links = (np.cumsum(is_split) - 1).astype(np.int32)
    links[~is_split] = ~leaf_of.ravel()
    return kernel.Trees(
        roots=links[starts],
        feature=np.concatenate([tree.feature for tree in grown])[is_split].astype(np.int32),
        threshold=kernel.round_down(np.concatenate([tree.threshold for tree in grown])[is_split]),
        children=links[children[is_split]],
        leaves=leaves,
    )
