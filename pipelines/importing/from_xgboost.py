"""XGBoost's JSON and UBJ files. Treelite reads the trees, and this module what Treelite passes over."""

import json
from typing import Any

import numpy as np

from nervelane.pipelines.importing import foreign, ubjson
from nervelane.pipelines.importing.foreign import ImportedTrees

_CLASSIFYING = ("multi:softprob", "multi:softmax", "binary:logistic", "reg:logistic")
_REGRESSING = ("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror", "reg:squaredlogerror")
_PER_NODE = ("right_children", "split_indices", "split_conditions", "default_left")


def read(content: bytes, *, best_iteration: bool | None = None) -> ImportedTrees:
    """By default, early stopping counts if the scikit-learn wrapper wrote the file, as in XGBoost itself."""
    from treelite.frontend import from_xgboost_json

    try:
        is_binary = content[1:2] in b"iUIlL"
        document = ubjson.loads(content) if is_binary else json.loads(content)
        learner = document["learner"]
        _check(learner)
        warnings = _stop_early(learner, best_iteration)
        names = [str(name) for name in learner.get("feature_names", ())]
        text = json.dumps(document)
    except KeyError as error:
        foreign.damaged(f"it has no {error}, as every file from XGBoost's save_model() has")
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        foreign.damaged(str(error)[:200])
    # Treelite gets what was checked, and never the user's bytes.
    is_regression = learner["objective"]["name"] in _REGRESSING
    return foreign.convert(
        from_xgboost_json, text, is_regression, library="XGBoost", feature_names=names, warnings=warnings
    )


def _forest(learner: Any) -> Any:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _check(learner: Any) -> None:
    booster, sizes = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] not in ("gbtree", "dart"):
        foreign.inexact(f"has the booster {booster['name']}", "Train it with gbtree or dart.")
    if (objective := learner["objective"]["name"]) not in _CLASSIFYING + _REGRESSING:
        foreign.unknown_objective(objective, "multi:softprob, binary:logistic or reg:squarederror")
    targets, classes = int(sizes.get("num_target", 1)), int(sizes["num_class"]) or 1
    if objective in _CLASSIFYING and targets != 1:
        foreign.several_labels()
    if objective in _REGRESSING and classes != 1:
        foreign.damaged("it is a regression, and yet has classes")
    forest, classes = _forest(learner), classes * targets
    foreign.check_sizes(len(forest["trees"]), classes)
    trees, weights = forest["trees"], (booster | forest).get("weight_drop", forest["trees"])
    announced = int(forest["gbtree_model_param"]["num_trees"])
    if not len(trees) == len(forest["tree_info"]) == len(weights) == announced:
        foreign.damaged("its counts of trees differ")
    for tree in trees:
        if any(tree.get("split_type", ())):
            foreign.no_categories()
        left, right = (np.array(tree[side], np.int64) for side in ("left_children", "right_children"))
        if {len(left), *(len(tree[name]) for name in _PER_NODE)} != {int(tree["tree_param"]["num_nodes"])}:
            foreign.damaged("a tree's arrays differ in length")
        foreign.check_tree(np.r_[left[left != -1], right[left != -1]], len(left))
        # A leaf that is a vector keeps its number where a split keeps its right child.
        columns, numbers = int(tree["tree_param"].get("size_leaf_vector", 0)), right[left == -1]
        if columns not in (0, 1, classes) or (
            "leaf_weights" in tree
            and np.any((numbers < 0) | (numbers >= len(tree["leaf_weights"]) // classes))
        ):
            foreign.damaged("a tree's leaves don't fit its classes")


def _stop_early(learner: Any, best_iteration: bool | None) -> list[str]:
    """Drop the rounds after the best one, or warn that they stay."""
    attributes, forest, booster = learner.get("attributes", {}), _forest(learner), learner["gradient_booster"]
    if "best_iteration" not in attributes:
        return []
    rounds = int(attributes["best_iteration"]) + 1
    if "iteration_indptr" not in forest:
        foreign.inexact("was stopped early by XGBoost 1", "Load it in XGBoost 2 or later, and save it again.")
    kept = forest["iteration_indptr"][rounds] if rounds < len(forest["iteration_indptr"]) else None
    if kept is None or not 0 < kept < len(forest["trees"]):
        return []
    if not ("scikit_learn" in attributes if best_iteration is None else best_iteration):
        return [
            f"Training was best after {rounds} rounds, but all are used, as in Booster.predict. "
            f"To stop there, save booster[:{rounds}]."
        ]
    forest["trees"], forest["tree_info"] = forest["trees"][:kept], forest["tree_info"][:kept]
    forest["gbtree_model_param"]["num_trees"] = str(kept)
    del forest["iteration_indptr"]
    # XGBoost 3.2, the last for Python 3.11, has DART's weights in the first.
    for holder in (booster, forest):
        if "weight_drop" in holder:
            holder["weight_drop"] = holder["weight_drop"][:kept]
    return []
