"""Chooses what a model remembers of its training."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.models.memory import (
    LEAST_PER_CLASS,
    LEAST_SPREAD,
    MOST_SCALE,
    MOST_VALUES,
    WINDOWS_LONG,
    Snippets,
    evenly,
    per_class,
)
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.stages import spool
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal
from nervelane.pipelines.training.levels import class_means, levels_of
from nervelane.pipelines.training.training_set import TrainingSet

_FULL_SCALE = 32767
_MOST_EXAMPLE_VALUES = 1 << 19
_LEAST_EXAMPLES = 500


def remember(data: TrainingSet, signal: TrainingSignal, learned: Mapping[str, Learned]) -> Learned:
    """The arrays for `MEMORY_KEY`, or none if two snippets of each class would be too large."""
    layout, classes = signal.layout, len(data.blueprint.classes)
    lead = _lead_samples(data.blueprint.recipe, layout, learned)
    samples = (math.ceil(lead / layout.hop) + WINDOWS_LONG * -(-layout.window // layout.hop)) * layout.hop
    if LEAST_PER_CLASS * classes * samples * len(layout.channels) > MOST_VALUES:
        return {}
    levels = levels_of(data.signal)
    means = class_means(levels, data.labels, classes)
    variance = class_means((levels - means[data.labels]) ** 2, data.labels, classes).mean(axis=0)
    spread = np.maximum(np.sqrt(variance), LEAST_SPREAD)
    return {**cut_snippets(data, signal, samples).arrays, "levels": means, "spread": spread}


def kept_examples(examples: Examples) -> Learned:
    """The arrays for `EXAMPLES_KEY`."""
    kept = evenly(examples.labels, max(_MOST_EXAMPLE_VALUES // examples.features.shape[1], _LEAST_EXAMPLES))
    return {"features": examples.features[kept], "labels": examples.labels[kept].astype(np.int32)}


def kept_rows(features: NDArray[np.float32], shares: NDArray[np.float64]) -> Learned:
    """The same for a regression, whose `shares` of each range may be NaN."""
    known = np.flatnonzero(np.isfinite(shares).all(axis=1))
    kept = known[:: -(-len(known) // max(_MOST_EXAMPLE_VALUES // features.shape[1], _LEAST_EXAMPLES))]
    return {"features": features[kept], "shares": shares[kept].astype(np.float32)}


def cut_snippets(data: TrainingSet, signal: TrainingSignal, samples: int) -> Snippets:
    """From `signal`, which is the data's after its own stages, and spread evenly over each class."""
    hop, channels = signal.layout.hop, len(signal.layout.channels)
    segments = np.repeat(np.arange(len(signal.hops)), [len(hops) for hops in signal.hops])
    stops = (np.concatenate(signal.hops) + 1) * hop
    reach = -(-signal.layout.window // hop)
    stride = WINDOWS_LONG * reach
    found = []
    for first, count in zip(*np.unique(data.trials, return_index=True, return_counts=True)[1:], strict=True):
        # From the trial's end back, since people react late and its first quarter is the least sure.
        for last in range(count - 1, count // 4 - 1, -stride):
            found.append((first + last, min(last + 1, stride - reach + 1)))
    lasts, windows = np.array(found).T
    most = per_class(len(data.blueprint.classes), samples * channels)
    kept = evenly(data.labels[lasts], most)
    lasts, cuts = lasts[kept], np.zeros((kept.sum(), samples, channels), np.float32)
    for cut, last in zip(cuts, lasts, strict=True):
        piece = signal.segments[segments[last]][: stops[last]][-samples:]
        cut[samples - len(piece) :], cut[: samples - len(piece)] = piece, piece[0]
        spool.release(piece)
    scales = np.clip(np.abs(cuts).max(axis=1) / _FULL_SCALE, 1e-30, MOST_SCALE)
    steps = np.rint(cuts / scales[:, None]).clip(-_FULL_SCALE, _FULL_SCALE).astype(np.int16)
    return Snippets(steps, scales, data.labels[lasts].astype(np.int32), windows[kept].astype(np.int32))


def _lead_samples(recipe: recipes.Recipe, layout: Layout, learned: Mapping[str, Learned]) -> float:
    """What the branches need to forget the snippet before."""
    return max(
        sum(3 * each.memory_samples(learned[key]) + each.reach_samples(layout) for key, each in path.signal)
        for path in recipes.paths(recipe)
    )
