"""Which windows the classifiers or regressors learn from, where the features of all would fill the memory."""

import logging

import numpy as np

from nervelane.pipelines.models.memory import evenly
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.training.training_set import Mask, TrainingSet

logger = logging.getLogger(__name__)

MOST_FEATURE_VALUES = 1 << 25
LEAST_OF_A_CLASS = 1000


def within_budget(data: TrainingSet, training: Mask) -> Mask | None:
    """Some of the `training` windows, evenly spread over each class. None if all of them will do.

    Neighbouring windows overlap, so little is lost. The commonest classes give up theirs first. Every trial,
    held out or not, keeps a window, by which later fits find its samples. A recipe that selects keeps all,
    since it learns how much each answer repeats the one before.
    """
    recipe = data.blueprint.recipe
    most = MOST_FEATURE_VALUES // max(recipes.feature_width(recipe, data.signal.layout), 1)
    if recipe.selects or training.sum() <= most:
        return None
    counts = np.sort(np.bincount(data.labels[training]))
    # What each class may keep if the n smallest keep all, for each n.
    shares = (most - np.cumsum(counts) + counts) // np.arange(len(counts), 0, -1)
    kept = np.diff(data.trials, prepend=-1) > 0
    kept[training] |= evenly(data.labels[training], max(int(shares.max()), LEAST_OF_A_CLASS))
    if kept[training].all():
        return None
    logger.info("Learning from %d of %d windows, evenly spread.", kept[training].sum(), training.sum())
    return kept
