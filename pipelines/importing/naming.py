"""Which exported classes and features an imported model's outputs and inputs are."""

import re
from collections.abc import Sequence
from typing import Any

from nervelane.pipelines.common.errors import MismatchError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.importing.checks import Subject
from nervelane.pipelines.importing.features import Features

_POSITIONAL = re.compile(r"(Column_|feature_?|[fxXV])?\d+")


def check_kind(who: Subject, is_regression: bool, table: Features) -> None:
    """Classifiers go with labels, and regressors with targets."""
    if is_regression == bool(table.class_names):
        kind = "regressors" if is_regression else "classifiers"
        raise MismatchError(
            f"{who.does('are')} among the {kind}, and the features are from a recipe without {kind}. "
            "Train the other kind, or export from another recipe."
        )


def classes_of(
    who: Subject, outputs: int, labels: Sequence[Any], table: Features, given: Sequence[str] | None
) -> list[str]:
    """The class of each output. `labels` are the library's own. A regression has none, and all targets."""
    if not (known := table.class_names):
        if given:
            raise MismatchError("--classes has no effect on a regression. Leave it out.")
        if outputs != len(table.target_names):
            raise MismatchError(
                f"{who.does('predict')} {outputs} of the targets {listed(table.target_names)}. Train on all, "
                "give trees for each in that order, or export fewer with --targets."
            )
        return []
    if given is not None:
        names = list(given)
    elif any(isinstance(label, str) for label in labels):
        names = list(labels)
    elif labels and list(labels) != list(range(outputs)):
        names = [known[int(label)] if label in range(len(known)) else str(label) for label in labels]
    else:
        names = known
    remedy = "Name the classes with --classes, in the order of their labels."
    if len(names) != outputs:
        raise MismatchError(f"{who.does('have')} {outputs} classes, but there are {listed(names)}. {remedy}")
    if unknown := [name for name in names if name not in known]:
        raise MismatchError(
            f"The features have no class {listed(unknown)}. They have {listed(known)}. {remedy}"
        )
    if len(set(names)) < outputs:
        raise MismatchError(f"A class is named twice in {listed(names)}. {remedy}")
    return names


def columns_of(who: Subject, width: int, names: Sequence[str], table: Features) -> list[int]:
    """Where each of the model's features is in the exported row."""
    # LightGBM writes an underscore for a space.
    theirs, ours = ([re.sub(r"\s", "_", name) for name in side] for side in (names, table.feature_names))
    remedy = "Give the features file that was used in training"
    if (theirs and theirs == ours) or all(map(_POSITIONAL.fullmatch, theirs)):
        if width != len(ours):
            raise MismatchError(
                f"{who.does('take')} {width} features, but {len(ours)} were exported. {remedy}. "
                "To train on only some columns, pass their names to the library."
            )
        return list(range(len(ours)))
    places = {name: column for column, name in enumerate(ours)}
    if unknown := [names[n] for n, key in enumerate(theirs) if key not in places]:
        raise MismatchError(
            f"{who.does('take')} the features {listed(unknown, 5)}, which were not exported. "
            f"{remedy}, and train on its features alone."
        )
    return [places[key] for key in theirs]
