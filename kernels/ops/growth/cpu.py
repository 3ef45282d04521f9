from collections.abc import Sequence
from typing import Any

import numpy as np

from nervelane.kernels.backends import Array
from nervelane.kernels.ops.growth import Grower, Grown, Growth, Targets
from nervelane.kernels.ops.trees import Nodes, from_nodes


def grower(rows: Array, growth: Growth) -> Grower:
    if growth.cuts == "exact":
        return _ExactGrower(rows, growth)
    from nervelane.kernels.ops.growth.cpu_histograms import HistogramGrower

    return HistogramGrower(rows, growth)


def forest(
    rows: Array, targets: Targets, weights: Array, growth: Growth, trees: int, bootstrap: bool, seed: int
) -> Grown:
    from sklearn import ensemble

    kind = getattr(ensemble, ("ExtraTrees" if growth.cuts == "random" else "RandomForest") + _task(targets))
    candidates = min(growth.candidates or rows.shape[1], rows.shape[1])
    made = kind(
        trees, max_features=candidates, bootstrap=bootstrap, random_state=seed, n_jobs=-1, **_limits(growth)
    )
    return from_scikit_learn(_fit(made, rows, targets, weights).estimators_, targets.outputs)


def from_scikit_learn(estimators: Sequence[Any], outputs: int) -> Grown:
    """scikit-learn's fitted trees as a plain forest."""
    nodes, gains = [], []
    for tree in (estimator.tree_ for estimator in estimators):
        left, right = tree.children_left, tree.children_right
        values = tree.value.reshape(-1, outputs)
        nodes.append(Nodes(left, right, tree.feature, tree.threshold, np.zeros(len(left), bool), values))
        impurity = tree.impurity * tree.weighted_n_node_samples
        gains.append(np.maximum(impurity - impurity[left] - impurity[right], 0)[left >= 0])
    return Grown(from_nodes(nodes)._replace(missing_left=None), np.concatenate(gains).astype(np.float32))


class _ExactGrower:
    def __init__(self, rows: Array, growth: Growth) -> None:
        self._rows, self._growth = np.asfortranarray(rows), growth

    def grow(self, targets: Targets, weights: Array) -> Grown:
        from sklearn import tree

        made = getattr(tree, "DecisionTree" + _task(targets))(random_state=0, **_limits(self._growth))
        return from_scikit_learn([_fit(made, self._rows, targets, weights[0])], targets.outputs)


def _task(targets: Targets) -> str:
    return "Regressor" if targets.labels is None else "Classifier"


def _limits(growth: Growth) -> dict[str, int | None]:
    return {"max_depth": growth.max_depth, "min_samples_leaf": growth.min_leaf_rows}


def _fit(estimator: Any, rows: Array, targets: Targets, weights: Array) -> Any:
    values = targets.values
    answers = targets.labels if values is None else values[0, :, 0] if targets.outputs == 1 else values[0]
    return estimator.fit(rows, answers, None if np.ptp(weights) == 0 else weights.astype(np.float64))
