"""LightGBM's text files. Treelite reads the trees, and this module what Treelite passes over."""

import dataclasses
import re
import tempfile
from pathlib import Path

import numpy as np

from nervelane.pipelines.importing import foreign
from nervelane.pipelines.importing.foreign import ImportedTrees

_CLASSIFYING = ("multiclass", "multiclassova", "binary", "cross_entropy")
_REGRESSING = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
_CATEGORICAL = 1
_MISSING_KIND, _MISSING_IS_ZERO = 0b1100, 0b0100
_NEARLY_ZERO = np.float32(1e-35)
"""LightGBM reads any value up to this size as 0, and puts thresholds right on it."""
_PER_SPLIT = ("split_feature", "threshold", "decision_type", "left_child", "right_child")


def read(content: bytes) -> ImportedTrees:
    """The file holds the rounds up to the best one, unless the user asked for others."""
    from treelite.frontend import load_lightgbm_model

    whole = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    text, end, _ = whole.partition("\nend of trees")
    if not end:
        foreign.damaged('it has no line "end of trees"')
    header, *grown = map(_fields, re.split(r"^Tree=.*$", text, flags=re.MULTILINE))
    try:
        _check(header, grown)
    except KeyError as error:
        foreign.damaged(f"it has no {error}")
    except (ValueError, OverflowError) as error:
        foreign.damaged(str(error)[:200])
    is_regression = header["objective"].partition(" ")[0] in _REGRESSING
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trees.txt")
        path.write_text(text, encoding="utf-8")
        found = foreign.convert(load_lightgbm_model, path, is_regression, library="LightGBM")

    limit, below = found.trees.threshold, np.nextafter(-_NEARLY_ZERO, np.float32(-1))
    near = np.abs(limit) <= _NEARLY_ZERO
    trees = found.trees._replace(threshold=np.where(near, np.where(limit < 0, below, _NEARLY_ZERO), limit))
    warnings = []
    if header["objective"].startswith("multiclassova"):
        warnings.append("The model is one-against-all, so its probabilities don't add up to 1.")
    names = header.get("feature_names", "").split(" ")
    return dataclasses.replace(found, trees=trees, feature_names=names, warnings=warnings)


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _check(header: dict[str, str], grown: list[dict[str, str]]) -> None:
    if (objective := header.get("objective", "custom").partition(" ")[0]) not in _CLASSIFYING + _REGRESSING:
        foreign.unknown_objective(objective, "multiclass, binary or regression")
    classes = int(header["num_class"])
    foreign.check_sizes(len(grown), classes)
    announced = len(header["tree_sizes"].split()) if "tree_sizes" in header else len(grown)
    if len(grown) % classes or len(grown) != announced:
        foreign.damaged("some of its trees are missing")
    for tree in grown:
        if tree.get("is_linear", "0") != "0":
            foreign.inexact("has linear models in its leaves", "Train it without linear_tree.")
        splits = int(tree["num_leaves"]) - 1
        lengths = {len(tree["leaf_value"].split()) - 1, *(len(tree[name].split()) for name in _PER_SPLIT)}
        if lengths != {splits}:
            foreign.damaged("a tree's arrays differ in length")
        kinds = np.array(tree["decision_type"].split(), np.int64)
        if int(tree["num_cat"]) or np.any(kinds & _CATEGORICAL):
            foreign.no_categories()
        if np.any(kinds & _MISSING_KIND == _MISSING_IS_ZERO):
            foreign.inexact("takes zeros for missing values", "Train it without zero_as_missing.")
        links = np.array(f"{tree['left_child']} {tree['right_child']}".split(), np.int64)
        if np.any(links >= splits):
            foreign.damaged("a link points outside its tree")
        foreign.check_tree(np.where(links < 0, splits + ~links, links), 2 * splits + 1)
