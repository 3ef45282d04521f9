"""Puts imported trees behind exported features, and refuses a pair that doesn't belong together."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from nervelane.kernels import trees as kernel
from nervelane.kernels.backend import get_backend
from nervelane.kernels.trees import Trees
from nervelane.pipelines.errors import MismatchError
from nervelane.pipelines.importing.features import Features, load_features, with_trees
from nervelane.pipelines.importing.foreign import ImportedTrees
from nervelane.pipelines.importing.sources import load_trees
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.settings import listed
from nervelane.pipelines.stages.imported import Imported
from nervelane.pipelines.training.scores import score

_POSITIONAL = re.compile(r"(Column_|feature_?|[fxXV])?\d+")
_MOST_STRAY_SPLITS, _WORRYING_STRAY_SPLITS = 0.1, 0.01
_TELLING_GAIN = 0.25
_LEAST_OVER_CHANCE = 0.05
_OVERRULE = "If all is as you mean it, add --no-check."


def import_model(
    trees: Any,
    features: Features | bytes | str | os.PathLike[str],
    *,
    classes: Sequence[str] | None = None,
    check: bool = True,
    backend: str = "auto",
) -> Model:
    """A model of what `load_trees` takes, behind the stages that made `features`.

    `classes` names the trees' outputs, where those aren't the exported classes in their order.
    With `check`, the trees are tried on the exported rows.
    """
    imported = trees if isinstance(trees, ImportedTrees) else load_trees(trees)
    table = features if isinstance(features, Features) else load_features(features)
    names = _classes(imported, table.class_names, classes)
    placed = imported.trees._replace(
        feature=np.array(_columns(imported, table), np.int32)[imported.trees.feature]
    )
    warnings, accuracy = list(imported.warnings), None
    if check:
        warnings += _check_thresholds(placed, table)
        accuracy = _check_answers(placed, table, names, backend)
        if accuracy < (1 + 1 / len(names)) / 2:
            warnings.append(f"The trees get only {accuracy:.0%} of the exported rows right.")
    else:
        warnings.append("The trees were not tried on the exported features.")
    stage = Imported(library=imported.library, checked_accuracy=accuracy, warning=" ".join(warnings))
    return with_trees(table.front.blueprint, table.front.learned, stage, placed, names)


def _classes(imported: ImportedTrees, known: list[str], given: Sequence[str] | None) -> list[str]:
    labels, outputs = imported.labels, imported.trees.outputs
    if given is not None:
        names = list(given)
    elif any(isinstance(label, str) for label in labels):
        names = list(labels)
    elif labels and list(labels) != list(range(outputs)):
        names = [known[int(label)] if label in range(len(known)) else str(label) for label in labels]
    else:
        names = known
    remedy = "Name the trees' classes with --classes, in the order of their labels."
    if len(names) != outputs:
        raise MismatchError(f"The trees have {outputs} classes, but there are {listed(names)}. {remedy}")
    if unknown := [name for name in names if name not in known]:
        raise MismatchError(
            f"The features have no class {listed(unknown)}. They have {listed(known)}. {remedy}"
        )
    if len(set(names)) < outputs:
        raise MismatchError(f"A class is named twice in {listed(names)}. {remedy}")
    return names


def _columns(imported: ImportedTrees, table: Features) -> list[int]:
    """Where each of the trees' features is in the exported row."""
    # LightGBM writes an underscore for a space.
    theirs, ours = ([re.sub(r"\s", "_", name) for name in side.feature_names] for side in (imported, table))
    if theirs == ours or all(map(_POSITIONAL.fullmatch, theirs)):
        if imported.width != len(ours):
            raise MismatchError(
                f"The trees take {imported.width} features, but {len(ours)} were exported. "
                "Give the features file that they were trained on. "
                "To train on only some columns, pass their names to the library."
            )
        return list(range(len(ours)))
    places = {name: column for column, name in enumerate(ours)}
    if unknown := [
        name for name, key in zip(imported.feature_names, theirs, strict=True) if key not in places
    ]:
        raise MismatchError(
            f"The trees take the features {listed(unknown, 5)}, which were not exported. "
            "Give the features file that they were trained on, and train on its features alone."
        )
    return [places[key] for key in theirs]


def _check_thresholds(trees: Trees, table: Features) -> list[str]:
    """A learner cuts between the values that it saw, so cuts beyond them betray other features."""
    low, high = (limit(table.features, axis=0)[trees.feature] for limit in (np.fmin.reduce, np.fmax.reduce))
    room = 1e-4 * (high - low)
    stray = (trees.threshold < low - room) | (trees.threshold > high + room)
    for_missing = np.abs(trees.threshold) >= np.finfo(np.float32).max
    share = np.count_nonzero(stray & ~for_missing) / max(len(stray), 1)
    found = f"{share:.0%} of the trees' splits lie beyond the exported values."
    if share > _MOST_STRAY_SPLITS:
        raise MismatchError(
            f"{found} They seem to be trained on other features, or on scaled or reordered ones. "
            "Give the features file that they were trained on, and train on its values as they are. "
            f"{_OVERRULE}"
        )
    return [f"{found} Were they trained on this features file?"] if share > _WORRYING_STRAY_SPLITS else []


def _check_answers(trees: Trees, table: Features, names: list[str], backend: str) -> float:
    """The balanced accuracy on the exported rows."""
    from scipy.optimize import linear_sum_assignment

    labels = np.array([names.index(name) if name in names else -1 for name in table.class_names])[
        table.labels
    ]
    if absent := [name for number, name in enumerate(names) if number not in labels]:
        raise MismatchError(f"The features have no row of {listed(absent)} to try the trees on. {_OVERRULE}")
    known = labels >= 0
    probabilities = kernel.predict(get_backend(backend), trees, table.features)
    scores = score(labels[known], probabilities[known], labels[known])
    shares = scores.confusion / scores.confusion.sum(axis=1, keepdims=True)
    outputs, best = linear_sum_assignment(shares.T, maximize=True)
    best_accuracy, accuracy = float(shares[best, outputs].mean()), scores.balanced_accuracy
    # Two swapped classes among many change the mean little, so the gain is judged on those that move.
    if (best_accuracy - accuracy) * len(names) > _TELLING_GAIN * max(int((best != outputs).sum()), 1):
        order = ",".join(names[number] for number in best)
        raise MismatchError(
            f"The trees get {accuracy:.0%} of the exported rows right, but {best_accuracy:.0%} with their "
            "classes in another order. "
            f'If you numbered the labels yourself, add --classes "{order}". {_OVERRULE}'
        )
    if accuracy < scores.chance + _LEAST_OVER_CHANCE:
        raise MismatchError(
            f"The trees get {accuracy:.0%} of the exported rows right, and guessing {scores.chance:.0%}. "
            f"Give the features file that they were trained on. {_OVERRULE}"
        )
    return accuracy
