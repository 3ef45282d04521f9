"""Tries an imported model on the exported rows, and refuses a pair that doesn't belong together."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops.trees import Trees
from nervelane.pipelines.common.errors import MismatchError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.evaluation.scores import score
from nervelane.pipelines.importing.features import Features

_MOST_STRAY_SPLITS, _WORRYING_STRAY_SPLITS = 0.1, 0.01
_TELLING_GAIN = 0.25
_LEAST_OVER_CHANCE = 0.05
_LEAST_R2, _WORRYING_R2 = 0.05, 0.5
_OVERRULE = "If all is as you mean it, add --no-check."


class Subject(NamedTuple):
    """How messages speak of what is imported."""

    noun: str
    remedy: str = ""
    """Beside giving the right features file, if its answers are no better than guesses."""

    def does(self, verb: str) -> str:
        """Such as `The network gets`."""
        single = {"have": "has", "reach": "reaches", "are": "is", "were": "was"}.get(verb, f"{verb}s")
        return f"The {self.noun} {verb if self.noun == 'trees' else single}"


TREES = Subject("trees")


def record(
    who: Subject,
    table: Features,
    classes: list[str],
    answers: NDArray[Any] | None,
    warnings: list[str],
    rows: NDArray[np.intp] | slice = slice(None),
) -> dict[str, Any]:
    """What an imported stage keeps of the check. `answers` are of these `rows`, or None for no check.

    They are probabilities, or a regression's values in the targets' units.
    """
    figure, warnings = None, list(warnings)
    if answers is None:
        warnings.append(f"{who.does('were')} not tried on the exported features.")
    elif classes:
        figure = _check_answers(who, answers, table.labels[rows], table.class_names, classes)
        if figure < (1 + 1 / len(classes)) / 2:
            warnings.append(f"{who.does('get')} only {figure:.0%} of the exported rows right.")
    elif (figure := _check_estimates(who, answers, table.targets[rows], table.target_names)) < _WORRYING_R2:
        warnings.append(f"{who.does('reach')} an R² of only {figure:.2f} on the exported rows.")
    return {"checked_accuracy" if classes else "checked_r2": figure, "warning": " ".join(warnings)}


def renumbered(labels: NDArray[np.int64], exported: list[str], classes: list[str]) -> NDArray[np.int64]:
    """Exported labels as indices into `classes`, and -1 for any other class."""
    return np.array([classes.index(name) if name in classes else -1 for name in exported], np.int64)[labels]


def check_thresholds(trees: Trees, table: Features) -> list[str]:
    """A learner cuts between the values that it saw, so cuts beyond them betray other features."""
    low, high = (limit(table.features, axis=0)[trees.feature] for limit in (np.fmin.reduce, np.fmax.reduce))
    room = 1e-4 * (high - low)
    stray = (trees.threshold < low - room) | (trees.threshold > high + room)
    for_missing = np.abs(trees.threshold) >= np.finfo(np.float32).max
    share = np.count_nonzero(stray & ~for_missing) / max(len(stray), 1)
    found = f"{share:.0%} of the trees' splits lie beyond the exported values."
    if share > _MOST_STRAY_SPLITS:
        raise MismatchError(
            f"{found} They seem to be trained on other features, or on scaled or reordered ones. "
            "Give the features file that they were trained on, and train on its values as they are. "
            f"{_OVERRULE}"
        )
    return [f"{found} Were they trained on this features file?"] if share > _WORRYING_STRAY_SPLITS else []


def _check_answers(
    who: Subject,
    probabilities: NDArray[Any],
    labels: NDArray[np.int64],
    exported: list[str],
    names: list[str],
) -> float:
    """The balanced accuracy on the exported rows."""
    from scipy.optimize import linear_sum_assignment

    labels = renumbered(labels, exported, names)
    if absent := [name for number, name in enumerate(names) if number not in labels]:
        raise MismatchError(
            f"The features have no row of {listed(absent)} to try the {who.noun} on. {_OVERRULE}"
        )
    known = labels >= 0
    scores = score(labels[known], probabilities[known], labels[known])
    shares = scores.confusion / scores.confusion.sum(axis=1, keepdims=True)
    outputs, best = linear_sum_assignment(shares.T, maximize=True)
    best_accuracy, accuracy = float(shares[best, outputs].mean()), scores.balanced_accuracy
    found = f"{who.does('get')} {accuracy:.0%} of the exported rows right"
    # Two swapped classes among many change the mean little, so the gain is judged on those that move.
    if (best_accuracy - accuracy) * len(names) > _TELLING_GAIN * max(int((best != outputs).sum()), 1):
        order = ",".join(names[number] for number in best)
        raise MismatchError(
            f"{found}, but {best_accuracy:.0%} with the classes in another order. "
            f'If you numbered the labels yourself, add --classes "{order}". {who.remedy}{_OVERRULE}'
        )
    if accuracy < scores.chance + _LEAST_OVER_CHANCE:
        raise MismatchError(
            f"{found}, and guessing {scores.chance:.0%}. "
            f"Give the features file that was used in training. {who.remedy}{_OVERRULE}"
        )
    return accuracy


def _check_estimates(
    who: Subject, found: NDArray[Any], targets: NDArray[np.float64], names: list[str]
) -> float:
    """The mean R² on the exported rows. Outputs in the wrong order would move the wrong joints."""
    errors = np.array([np.mean((targets - output[:, None]) ** 2, axis=0) for output in found.T])
    r2 = 1 - errors / np.maximum(targets.var(axis=0), 1e-30)  # (outputs, targets)
    for output, name in enumerate(names):
        own, best = r2[output, output], int(r2[output].argmax())
        if r2[output, best] > max(own + _TELLING_GAIN, _LEAST_R2):
            raise MismatchError(
                f"The output for {name} fits {names[best]} better. "
                f"The outputs must be in the order {listed(names)}. {_OVERRULE}"
            )
        if not own >= _LEAST_R2:
            raise MismatchError(
                f"{who.does('reach')} an R² of {own:.2f} for {name} on the exported rows. "
                "Give the features file that was used in training, and train on its targets as they are, "
                f"unscaled. {who.remedy}{_OVERRULE}"
            )
    return float(np.diag(r2).mean())
