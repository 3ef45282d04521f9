"""A recipe's classifiers or regressors on rows of features, with no signal in sight."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.networks import columns_of
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.stages.base import Examples, Member, Regressor

_BATCH_ROWS = 4096
_LEAST_REGRESSION_WINDOWS = 10


def _own(recipe: Recipe, member: Member, rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """The columns that this member sees."""
    if not (own := rows[:, columns_of(recipe, member, rows.shape[1])]).shape[1]:
        raise TrainingError(
            "The stage `window` only marks what is exported for a network. Add features to train on."
        )
    return np.ascontiguousarray(own) if recipe.networks else rows


def fit_classifiers(
    recipe: Recipe, examples: Examples, announce: Callable[[str], None] = lambda step: None
) -> dict[str, Learned]:
    """Each classifier's arrays, under its key. SMOTE is applied here, so never to what is tested."""
    if recipe.smote:
        from nervelane.kernels.ops.neighbors import smote

        features, labels = smote(
            examples.backend, examples.features, examples.labels, recipe.smote.neighbors, examples.seed
        )
        examples = dataclasses.replace(examples, features=features, labels=labels)
    learned = {}
    for key, member in recipes.classifiers(recipe):
        announce(member.stage)
        learned[key] = member.fit(
            dataclasses.replace(examples, features=_own(recipe, member, examples.features))
        )
    return learned


def fit_regressors(
    recipe: Recipe,
    rows: NDArray[np.float32],
    shares: NDArray[np.float64],
    backend: Backend,
    seed: int,
    announce: Callable[[str], None] = lambda step: None,
) -> dict[str, Learned]:
    """The same for (rows, controls) `shares` of each range. A row in which one is NaN is left out."""
    known = np.isfinite(shares).all(axis=1)
    if known.sum() < _LEAST_REGRESSION_WINDOWS:
        raise TrainingError(f"Only {known.sum()} windows have all their targets. Record more.")
    data, learned = TrainingRows(rows[known], shares[known], np.ones(known.sum())), {}
    for key, member in recipes.members(recipe):
        assert isinstance(member, Regressor)
        announce(member.stage)
        learned[key] = member.fit(backend, data._replace(rows=_own(recipe, member, data.rows)), seed)
    return learned


def answer(
    recipe: Recipe, learned: Mapping[str, Learned], rows: NDArray[np.float32], outputs: int, backend: Backend
) -> NDArray[np.float32]:
    """(rows, outputs): the members' weighted mean."""
    batch = max(min(len(rows), _BATCH_ROWS), 1)
    scores = backend.zeros((batch, outputs), np.float32)
    sums, members = np.zeros((len(rows), outputs)), recipes.members(recipe)
    for key, member in members:
        own = _own(recipe, member, rows)
        features = backend.zeros((batch, own.shape[1]), np.float32)
        step = member.bind(backend, learned[key], features, scores)
        for start in range(0, len(rows), batch):
            count = min(batch, len(rows) - start)
            features[:count] = backend.upload(own[start : start + count])
            step(count)
            sums[start : start + count] += member.weight * backend.download(scores[:count]).astype(np.float64)
    return (sums / sum(member.weight for _, member in members)).astype(np.float32)
