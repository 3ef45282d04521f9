"""A recipe's classifiers on rows of features, with no signal in sight."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backend import Backend
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.stages.base import Examples, Learned

_BATCH_ROWS = 4096


def fit_classifiers(
    recipe: Recipe, examples: Examples, announce: Callable[[str], None] = lambda step: None
) -> dict[str, Learned]:
    """Each classifier's arrays, under its key. SMOTE is applied here, so never to what is tested."""
    if recipe.smote:
        from nervelane.kernels.neighbors import smote

        features, labels = smote(
            examples.backend, examples.features, examples.labels, recipe.smote.neighbors, examples.seed
        )
        examples = dataclasses.replace(examples, features=features, labels=labels)
    learned = {}
    for key, member in recipes.classifiers(recipe):
        announce(member.stage)
        learned[key] = member.fit(examples)
    return learned


def classify(
    recipe: Recipe, learned: Mapping[str, Learned], rows: NDArray[np.float32], classes: int, backend: Backend
) -> NDArray[np.float32]:
    """(rows, classes): the soft vote of the classifiers."""
    batch = max(min(len(rows), _BATCH_ROWS), 1)
    features, scores = (
        backend.zeros((batch, rows.shape[1]), np.float32),
        backend.zeros((batch, classes), np.float32),
    )
    sums = np.zeros((len(rows), classes))
    for key, member in recipes.classifiers(recipe):
        step = member.bind(backend, learned[key], features, scores)
        for start in range(0, len(rows), batch):
            count = min(batch, len(rows) - start)
            features[:count] = backend.upload(rows[start : start + count])
            step(count)
            sums[start : start + count] += member.weight * backend.download(scores[:count]).astype(np.float64)
    return (sums / sum(member.weight for member in recipe.classifiers)).astype(np.float32)
