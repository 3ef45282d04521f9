"""Accuracy, and what guessing would reach."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SIGNIFICANCE = 0.05
SHUFFLES = 1999


class Scores(NamedTuple):
    """Fractions, as `Evaluation` describes them."""

    balanced_accuracy: float
    trial_accuracy: float
    confusion: NDArray[np.int64]
    class_trials: NDArray[np.int64]
    """(classes,) how many trials each has."""
    trial_confusion: NDArray[np.int64]

    @property
    def chance(self) -> float:
        """The balanced accuracy of any guess among the classes that occur."""
        return 1 / int(np.count_nonzero(self.class_trials))

    @property
    def trial_chance(self) -> float:
        """The trial accuracy of the best guess, which is always the commonest class."""
        return float(self.class_trials.max() / self.class_trials.sum())

    @property
    def trial_accuracy_needed(self) -> float | None:
        """The least that the best guess reaches less than one time in twenty. None with too few trials."""
        from scipy.stats import binom

        trials = int(self.class_trials.sum())
        right = int(binom.isf(SIGNIFICANCE, trials, self.trial_chance)) + 1
        return right / trials if right <= trials else None

    @property
    def p_value(self) -> float:
        """How often shuffled labels give the trials so high a balanced accuracy."""
        table, worths = self.trial_confusion, 1 / np.maximum(self.class_trials, 1)
        truths, answers = (np.repeat(np.arange(len(table)), table.sum(axis=axis)) for axis in (1, 0))
        random, reached = np.random.default_rng(0), np.diag(table) @ worths - 1e-9
        as_high = sum(
            worths[truths[random.permutation(answers) == truths]].sum() >= reached for _ in range(SHUFFLES)
        )
        return (int(as_high) + 1) / (SHUFFLES + 1)


def area_under_roc(labels: NDArray[np.int64], probabilities: NDArray[np.float32]) -> float | None:
    """The mean over the classes that occur, or None if only one does."""
    from sklearn.metrics import roc_auc_score

    present = np.unique(labels)
    if len(present) < 2:
        return None
    return float(np.mean([roc_auc_score(labels == label, probabilities[:, label]) for label in present]))


def balanced_accuracy(confusion: NDArray[np.int64]) -> float:
    """The mean, over the classes that occur, of the share of their windows that are right."""
    totals = confusion.sum(axis=1)
    return float(np.mean(np.diag(confusion)[totals > 0] / totals[totals > 0]))


def score(labels: NDArray[np.int64], probabilities: NDArray[np.float32], trials: NDArray[np.int64]) -> Scores:
    """Of (windows, classes) probabilities, with each window's true class and the number of its trial."""
    classes = probabilities.shape[1]
    confusion = confusion_of(labels, probabilities.argmax(axis=1), classes)
    _, firsts, trial_of = np.unique(trials, return_index=True, return_inverse=True)
    sums = np.zeros((len(firsts), classes))
    np.add.at(sums, trial_of, probabilities)
    return Scores(
        balanced_accuracy=balanced_accuracy(confusion),
        trial_accuracy=float(np.mean(sums.argmax(axis=1) == labels[firsts])),
        confusion=confusion,
        class_trials=np.bincount(labels[firsts], minlength=classes),
        trial_confusion=confusion_of(labels[firsts], sums.argmax(axis=1), classes),
    )


def confusion_of(truths: NDArray[np.int64], answers: NDArray[np.int64], classes: int) -> NDArray[np.int64]:
    """Counts, with a row for each true class."""
    return np.bincount(truths * classes + answers, minlength=classes**2).reshape(classes, classes)
