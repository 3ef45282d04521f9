"""A regression's targets, for libraries that fit one model to each."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nervelane.kernels.ops.trees import Trees
from nervelane.pipelines.common.errors import MismatchError, ModelError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.importing.foreign import ImportedTrees


def side_by_side(models: Sequence[ImportedTrees]) -> ImportedTrees:
    """One model whose outputs are those of these, in their order."""
    if len(models) == 1:
        return models[0]
    if not models or not all(model.is_regression and model.trees.outputs == 1 for model in models):
        raise ModelError("Give one model, or a regression for each target.")
    if len({(model.width, *model.feature_names) for model in models}) > 1:
        raise ModelError("The targets' models take different features. Train them all on the same columns.")
    parts: list[Trees] = []
    for target, trees in enumerate(model.trees for model in models):
        splits, leaves = sum(len(p.feature) for p in parts), sum(len(p.leaves) for p in parts)
        roots, children = (
            np.where(links >= 0, links + splits, links - leaves) for links in (trees.roots, trees.children)
        )
        parts.append(
            trees._replace(
                roots=roots,
                children=children,
                leaves=trees.leaves / np.float32(len(roots) if trees.mean else 1),
                missing_left=np.zeros(len(children), bool)
                if trees.missing_left is None
                else trees.missing_left,
                adds_to=np.full(len(roots), target, np.int32),
            )
        )
    arrays = (name for name in Trees._fields if name not in ("mean", "transform"))
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays
    }
    return ImportedTrees(
        library=" and ".join(dict.fromkeys(model.library for model in models)),
        trees=parts[0]._replace(**joined, mean=False),
        width=models[0].width,
        feature_names=models[0].feature_names,
        warnings=list(dict.fromkeys(warning for model in models for warning in model.warnings))[:5],
        is_regression=True,
    )


def check_count(imported: ImportedTrees, targets: Sequence[str], classes: Sequence[str] | None) -> None:
    """The trees' outputs are the exported targets, in their order."""
    if classes:
        raise MismatchError("--classes has no effect on a regression. Leave it out.")
    if imported.trees.outputs != len(targets):
        raise MismatchError(
            f"The trees predict {imported.trees.outputs} of the targets {listed(targets)}. "
            "Train them on all, give one model for each in that order, or export fewer with --targets."
        )
