"""A regression's targets, for libraries that fit one model to each."""

from collections.abc import Sequence

import numpy as np

from nervelane.kernels.ops import growth
from nervelane.pipelines.common.errors import ModelError
from nervelane.pipelines.importing.foreign import ImportedTrees


def side_by_side(models: Sequence[ImportedTrees]) -> ImportedTrees:
    """One model whose outputs are those of these, in their order."""
    if len(models) == 1:
        return models[0]
    if not models or not all(model.is_regression and model.trees.outputs == 1 for model in models):
        raise ModelError("Give one model, or a regression for each target.")
    if len({(model.width, *model.feature_names) for model in models}) > 1:
        raise ModelError("The targets' models take different features. Train them all on the same columns.")
    parts = [model.trees for model in models]
    sums = [p._replace(leaves=p.leaves / np.float32(len(p.roots) if p.mean else 1)) for p in parts]
    sides = [np.zeros(len(p.feature), bool) if p.missing_left is None else p.missing_left for p in parts]
    joined = growth.joined([growth.Grown(part, np.zeros(0, np.float32)) for part in sums]).trees._replace(
        missing_left=np.concatenate(sides),
        adds_to=np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.roots) for part in parts]),
        bias=np.array([0.0 if part.bias is None else part.bias[0] for part in parts]),
        mean=False,
    )
    return ImportedTrees(
        library=" and ".join(dict.fromkeys(model.library for model in models)),
        trees=joined,
        width=models[0].width,
        feature_names=models[0].feature_names,
        warnings=list(dict.fromkeys(warning for model in models for warning in model.warnings))[:5],
        is_regression=True,
    )
