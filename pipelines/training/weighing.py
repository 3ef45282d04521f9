"""Measures on held-out trials how much a model's probabilities are worth as evidence."""

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.models.weighing import margins_of, rivals_of, unmeasured
from nervelane.pipelines.stages.layout import Layout

_FOLDS = 4
_MOST_SEPARATION = 3.0
"""In deviations. A response is found from so strong on, however much stronger it was in training."""
_MOST_GAP = 6.0
"""In deviations. A few clean trials show less spread than another day will."""
_LEAST_DEVIATION = 1e-3


def weighing_folds(
    labels: NDArray[np.int64], trials: NDArray[np.int64], runs: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Each window's fold. Runs that all have every class are held out whole, since use is another run too.

    Otherwise each class's trials are cut into stretches of time.
    """
    numbers, run_of = np.unique(runs, return_inverse=True)
    if len(numbers) > 1 and len({*zip(runs.tolist(), labels.tolist(), strict=True)}) == len(numbers) * len(
        {*labels.tolist()}
    ):
        return run_of * min(_FOLDS, len(numbers)) // len(numbers)
    folds = np.zeros(len(labels), np.int64)
    for label in np.unique(labels):
        own, places = np.unique(trials[labels == label], return_inverse=True)
        folds[labels == label] = places * min(_FOLDS, len(own)) // len(own)
    return folds


def fit_weighing(
    probabilities: NDArray[np.float32],
    labels: NDArray[np.int64],
    trials: NDArray[np.int64],
    rest: int | None,
    layout: Layout,
) -> Learned:
    """From the answers, (windows, classes), of fits that never saw those windows. Every class must occur."""
    classes = probabilities.shape[1]
    if layout.is_locked and rest is None:
        rest = int(np.bincount(labels).argmax())
    means, separations = np.zeros((2, classes, classes + 1))
    deviations = np.ones_like(means)
    moments = [
        _moments(probabilities[labels == label], trials[labels == label], layout) for label in range(classes)
    ]
    for own, rival in np.argwhere(rivals_of(classes, has_rest=rest is not None)).tolist():
        if own == rest:
            continue
        if rival < classes:
            low, variance = (each[own, rival] for each in moments[rival])
        else:  # Nobody was seen to attend to nothing, so the margin is taken to scatter around 0 then.
            low, variance = 0.0, np.mean([each[1][own, rival] for each in moments])
        gap = max(moments[own][0][own, rival] - low, 0.0)
        deviation = max(np.sqrt(variance), gap / _MOST_GAP, _LEAST_DEVIATION)
        means[own, rival], deviations[own, rival] = low, deviation
        separations[own, rival] = min(gap / deviation, _MOST_SEPARATION)
    return {"means": means, "deviations": deviations, "separations": separations}


def weighing_at_large(probabilities: NDArray[np.float32], layout: Layout) -> Learned:
    """From the answers to unlabelled signal, of a model without rest that needs no examples.

    Most of the time any one stimulus isn't attended, so the bulk of its margins shows how it stands out then.
    """
    learned, margins = unmeasured(probabilities.shape[1], None, layout), margins_of(probabilities)[..., -1]
    usual = learned["deviations"][:, -1]
    low, middle = np.quantile(margins, [0.16, 0.5], axis=0)
    learned["means"][:, -1] = middle.clip(0, usual)
    learned["deviations"][:, -1] = (middle - low).clip(usual, 1.25 * usual)
    return learned


def _moments(
    probabilities: NDArray[np.float32], trials: NDArray[np.int64], layout: Layout
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean of one class's margins, and their variance, which is raised where there are few."""
    margins = margins_of(probabilities)
    # In windows that don't overlap.
    length = np.sum(1 + (np.unique(trials, return_counts=True)[1] - 1) * layout.hop / layout.window)
    return margins.mean(axis=0), margins.var(axis=0) * (1 + 2 / length)
