"""Puts a model of another library behind exported features."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops import trees as kernel
from nervelane.pipelines.common.atomic import FilePath
from nervelane.pipelines.common.errors import MismatchError, ModelError
from nervelane.pipelines.common.lists import as_list
from nervelane.pipelines.common.settings import validating
from nervelane.pipelines.importing import assembling, checks, estimators, naming, networks
from nervelane.pipelines.importing.checks import TREES
from nervelane.pipelines.importing.features import Features, load_features
from nervelane.pipelines.importing.foreign import ImportedTrees
from nervelane.pipelines.importing.sources import load_any
from nervelane.pipelines.models.file import load_model
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.stages.imported import Imported, ImportedRegressor


def import_model(
    trees: Any,
    features: Features | bytes | FilePath,
    *,
    classes: Sequence[str] | None = None,
    check: bool = True,
    backend: str = "auto",
    beside: Model | FilePath | None = None,
    weight: float = 1.0,
    outputs: Literal["logits", "probabilities"] | None = None,
    samples_first: bool = False,
    new_last_layer: bool = False,
) -> Model:
    """A model of what another library trained, behind the stages that made `features`.

    `trees` is what `load_trees` takes, an ONNX network as a path or bytes, or a scikit-learn estimator.
    `classes` names its outputs, where those aren't the exported classes in their order. With `check`, it is
    tried on the exported rows. With `beside`, it joins the vote of that model, from which the features were
    exported, and has this `weight` there.

    The rest is for networks. `outputs` says what its scores are, and `samples_first` that it takes
    (samples, channels), where that can't be told. A `new_last_layer` is fitted to the exported rows.
    """
    source, classes = load_any(trees), as_list(classes)
    table = features if isinstance(features, Features) else load_features(features)
    with validating(ModelError):
        options = networks.Options(
            outputs=outputs, samples_first=samples_first, new_last_layer=new_last_layer
        )
    if weight != 1 and beside is None:
        raise MismatchError("--weight has no effect without --beside. Leave it out.")
    if isinstance(source, bytes):
        part = networks.part_of(source, table, classes, options, check=check, backend=backend)
    elif options != networks.Options():
        raise MismatchError(
            "--outputs, --samples-first and --new-last-layer are for networks. Leave them out."
        )
    elif isinstance(source, ImportedTrees):
        part = _of_trees(source, table, classes, check=check, backend=backend)
    else:
        part = estimators.part_of(source, table, classes, check=check, backend=backend)
    if beside is None:
        return assembling.alone(
            table.front.blueprint, table.front.learned, part, remembers=bool(part.network)
        )
    with validating(ModelError):
        part = part._replace(member=type(part.member)(**dict(part.member) | {"weight": weight}))
    return assembling.beside(beside if isinstance(beside, Model) else load_model(beside), table.front, part)


def _of_trees(
    imported: ImportedTrees, table: Features, classes: Sequence[str] | None, *, check: bool, backend: str
) -> assembling.Part:
    naming.check_kind(TREES, imported.is_regression, table)
    names = naming.classes_of(TREES, imported.trees.outputs, imported.labels, table, classes)
    columns = np.array(naming.columns_of(TREES, imported.width, imported.feature_names, table), np.int32)
    placed = imported.trees._replace(feature=columns[imported.trees.feature])
    warnings = [*imported.warnings, *(checks.check_thresholds(placed, table) if check else ())]
    answers = kernel.predict(get_backend(backend), placed, table.features) if check else None
    record = checks.record(TREES, table, names, answers, warnings)
    stage = (Imported if names else ImportedRegressor)(library=imported.library, **record)
    return assembling.of_trees(stage, placed, names, table.front.blueprint.controls)
