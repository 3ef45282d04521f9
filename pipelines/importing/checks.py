"""Tries imported trees on the exported rows, and refuses a pair that doesn't belong together."""

import numpy as np

from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops import trees as kernel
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


def try_on(table: Features, trees: Trees, classes: list[str], backend: str) -> tuple[float, list[str]]:
    """The balanced accuracy, or a regression's R², and any warnings."""
    warnings = _check_thresholds(trees, table)
    if classes:
        figure = _check_answers(trees, table, classes, backend)
        if figure < (1 + 1 / len(classes)) / 2:
            warnings.append(f"The trees get only {figure:.0%} of the exported rows right.")
    elif (figure := _check_estimates(trees, table, backend)) < _WORRYING_R2:
        warnings.append(f"The trees reach an R² of only {figure:.2f} on the exported rows.")
    return figure, warnings


def _check_thresholds(trees: Trees, table: Features) -> list[str]:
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


def _check_answers(trees: Trees, table: Features, names: list[str], backend: str) -> float:
    """The balanced accuracy on the exported rows."""
    from scipy.optimize import linear_sum_assignment

    numbers = np.array([names.index(name) if name in names else -1 for name in table.class_names])
    labels = numbers[table.labels]
    if absent := [name for number, name in enumerate(names) if number not in labels]:
        raise MismatchError(f"The features have no row of {listed(absent)} to try the trees on. {_OVERRULE}")
    known = labels >= 0
    probabilities = kernel.predict(get_backend(backend), trees, table.features)
    scores = score(labels[known], probabilities[known], labels[known])
    shares = scores.confusion / scores.confusion.sum(axis=1, keepdims=True)
    outputs, best = linear_sum_assignment(shares.T, maximize=True)
    best_accuracy, accuracy = float(shares[best, outputs].mean()), scores.balanced_accuracy
    # Two swapped classes among many change the mean little, so the gain is judged on those that move.
    if (best_accuracy - accuracy) * len(names) > _TELLING_GAIN * max(int((best != outputs).sum()), 1):
        order = ",".join(names[number] for number in best)
        raise MismatchError(
            f"The trees get {accuracy:.0%} of the exported rows right, but {best_accuracy:.0%} with their "
            "classes in another order. "
            f'If you numbered the labels yourself, add --classes "{order}". {_OVERRULE}'
        )
    if accuracy < scores.chance + _LEAST_OVER_CHANCE:
        raise MismatchError(
            f"The trees get {accuracy:.0%} of the exported rows right, and guessing {scores.chance:.0%}. "
            f"Give the features file that they were trained on. {_OVERRULE}"
        )
    return accuracy


def _check_estimates(trees: Trees, table: Features, backend: str) -> float:
    """The mean R² on the exported rows. Outputs in the wrong order would move the wrong joints."""
    found, names = kernel.predict(get_backend(backend), trees, table.features), table.target_names
    errors = np.array([np.mean((table.targets - output[:, None]) ** 2, axis=0) for output in found.T])
    r2 = 1 - errors / np.maximum(table.targets.var(axis=0), 1e-30)  # (outputs, targets)
    for output, name in enumerate(names):
        own, best = r2[output, output], int(r2[output].argmax())
        if r2[output, best] > max(own + _TELLING_GAIN, _LEAST_R2):
            raise MismatchError(
                f"The trees' output for {name} fits {names[best]} better. "
                f"Their outputs must be in the order {listed(names)}. {_OVERRULE}"
            )
        if not own >= _LEAST_R2:
            raise MismatchError(
                f"The trees reach an R² of {own:.2f} for {name} on the exported rows. Give the features file "
                f"that they were trained on, and train on its targets as they are, unscaled. {_OVERRULE}"
            )
    return float(np.diag(r2).mean())
