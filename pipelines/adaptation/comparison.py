"""Scores the old model and a new fit on the same windows, which neither has learned from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.adaptation.retraining import Retrainer, trials_of
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.evaluation.scores import balanced_accuracy, confusion_of
from nervelane.pipelines.training.training_set import Mask, TrainingSet

_HELD_OUT_PARTS = 3


@dataclass(frozen=True)
class Comparison:
    """Balanced accuracies of the classifiers, before any rest gate."""

    old: float
    new: float
    windows: int
    whole_trials: bool
    """False if a held-out window's trial was also learned from, which flatters the new fit."""
    confusion: NDArray[np.int64]
    """Of the new fit."""


def compare(retrainer: Retrainer, labels: NDArray[np.int64]) -> Comparison:
    """Hold out the last third of each class, and make the whole fit without it."""
    held_out, whole_trials = _last_parts(labels, trials_of(retrainer.data, labels))
    old, new = (
        confusion_of(labels[held_out], retrainer.predict(learned, held_out), retrainer.classes.count)
        for learned in (retrainer.model.learned, _fit_without(retrainer, labels, held_out))
    )
    return Comparison(balanced_accuracy(old), balanced_accuracy(new), int(held_out.sum()), whole_trials, new)


def confusion_throughout(retrainer: Retrainer, labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """Of new fits, with each third of every class held out in turn."""
    thirds, count = np.full(len(labels), -1), retrainer.classes.count
    for label in np.unique(labels[labels >= 0]):
        members = np.flatnonzero(labels == label)
        thirds[members] = np.arange(len(members)) * _HELD_OUT_PARTS // len(members)
    confusion = np.zeros((count, count), np.int64)
    for held_out in (thirds == third for third in np.unique(thirds[thirds >= 0])):
        answers = retrainer.predict(_fit_without(retrainer, labels, held_out), held_out)
        confusion += confusion_of(labels[held_out], answers, count)
    return confusion


def _fit_without(retrainer: Retrainer, labels: NDArray[np.int64], held_out: Mask) -> dict[str, Learned]:
    learning = np.where(_near(retrainer.data, held_out), -1, labels)
    if learning.max() < 0:
        raise TrainingError(
            "The recording is too short to both learn from and check on. "
            "Hold each gesture for a few seconds, or lower --settle."
        )
    return retrainer.fit(learning, guards=False).learned


def _last_parts(labels: NDArray[np.int64], trials: NDArray[np.int64]) -> tuple[Mask, bool]:
    held_out, whole_trials = np.zeros(len(labels), bool), True
    for label in np.unique(labels[labels >= 0]):
        members = np.flatnonzero(labels == label)
        first = len(members) - -(-len(members) // _HELD_OUT_PARTS)
        starts = np.flatnonzero(np.diff(trials[members])) + 1
        starts = starts[(starts >= len(members) / 3) & (starts <= len(members) * 5 / 6)]
        if len(starts):
            first = starts[np.abs(starts - first).argmin()]
        whole_trials &= len(starts) > 0
        held_out[members[first:]] = True
    return held_out, whole_trials


def _near(data: TrainingSet, held_out: Mask) -> Mask:
    """The windows that share a sample with one of these."""
    layout, ends = data.signal.layout, data.window_ends()
    reach, taken = -(-layout.window // layout.hop), ends[held_out]
    return np.asarray(np.searchsorted(taken, ends + reach) > np.searchsorted(taken, ends - reach, "right"))
