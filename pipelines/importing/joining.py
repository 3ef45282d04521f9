"""Puts imported trees behind exported features."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from nervelane.pipelines.common.atomic import FilePath
from nervelane.pipelines.common.errors import MismatchError
from nervelane.pipelines.common.lists import as_list
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.importing import checks, targets
from nervelane.pipelines.importing.features import Features, load_features, with_trees
from nervelane.pipelines.importing.foreign import ImportedTrees
from nervelane.pipelines.importing.sources import load_trees
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.stages.imported import Imported, ImportedRegressor

_POSITIONAL = re.compile(r"(Column_|feature_?|[fxXV])?\d+")
_NOT_TRIED = "The trees were not tried on the exported features."


def import_model(
    trees: Any,
    features: Features | bytes | FilePath,
    *,
    classes: Sequence[str] | None = None,
    check: bool = True,
    backend: str = "auto",
) -> Model:
    """A model of what `load_trees` takes, behind the stages that made `features`.

    `classes` names the trees' outputs, where those aren't the exported classes in their order.
    With `check`, the trees are tried on the exported rows.
    """
    imported, classes = load_trees(trees), as_list(classes)
    table = features if isinstance(features, Features) else load_features(features)
    if imported.is_regression != bool(table.target_names):
        kind = "regressors" if imported.is_regression else "classifiers"
        raise MismatchError(
            f"The trees are {kind}, and the features are from a recipe without {kind}. "
            "Train the other kind of trees, or export from another recipe."
        )
    if imported.is_regression:
        targets.check_count(imported, table.target_names, classes)
    names = [] if imported.is_regression else _classes(imported, table.class_names, classes)
    columns = np.array(_columns(imported, table), np.int32)
    placed = imported.trees._replace(feature=columns[imported.trees.feature])
    figure, doubts = checks.try_on(table, placed, names, backend) if check else (None, [_NOT_TRIED])
    warning = " ".join([*imported.warnings, *doubts])
    stage = (
        ImportedRegressor(library=imported.library, checked_r2=figure, warning=warning)
        if imported.is_regression
        else Imported(library=imported.library, checked_accuracy=figure, warning=warning)
    )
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
    if unknown := [imported.feature_names[n] for n, key in enumerate(theirs) if key not in places]:
        raise MismatchError(
            f"The trees take the features {listed(unknown, 5)}, which were not exported. "
            "Give the features file that they were trained on, and train on its features alone."
        )
    return [places[key] for key in theirs]
