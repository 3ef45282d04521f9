"""What a model's trees have learned, in the names of its channels, features and classes."""

import functools
from typing import Any

import numpy as np

from nervelane.pipelines.models.model import Model
from nervelane.pipelines.models.rules import as_rules, class_leaf
from nervelane.pipelines.recipes.recipe import feature_names, members
from nervelane.pipelines.stages.forest import DecisionTree
from nervelane.pipelines.stages.trees import from_learned


def explain_members(model: Model) -> list[dict[str, Any]]:
    """Each classifier, with its features from the most important down, and a single tree's rules."""
    names = feature_names(model.recipe, model.layout)
    explained = []
    for key, stage in members(model.recipe):
        learned, importance, rules = model.learned[key], None, None
        if "importance" in learned:
            shares = learned["importance"]
            importance = {names[n]: float(shares[n]) for n in np.argsort(-shares, kind="stable") if shares[n]}
        if isinstance(stage, DecisionTree):
            rules = as_rules(from_learned(learned), names, functools.partial(class_leaf, model.classes))
        explained.append({"key": key, "stage": stage.stage, "importance": importance, "rules": rules})
    return explained
