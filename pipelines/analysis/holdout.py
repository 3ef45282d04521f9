"""An outer holdout that no search sees, and folds of the other windows to search on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops.lda_subsets import Split
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.evaluation import folds
from nervelane.pipelines.training.training_set import Mask, TrainingSet

_STRETCHES = 5
_LEAST_FOLDS = 3


class Nested(NamedTuple):
    """No window that is learned from overlaps one that is tested."""

    outer: Split
    inner: list[Split]
    by: str
    """`run`, `repetition`, `trial` or `time`."""
    held_out: str


def nest(data: TrainingSet) -> Nested:
    """The last fold with every class is held out. With too few trials, each is cut into stretches."""
    classes = len(data.blueprint.classes)
    for by in ("run", "repetition", "trial"):
        try:
            found = folds.split(data, by)
            numbers = range(len(found.names))
            whole = [n for n in numbers if len(np.unique(data.labels[found.of_window == n])) == classes]
            if whole and len(numbers) >= _LEAST_FOLDS:
                splits = _splits(data, found.of_window, whole[-1], data.clear_of)
                return Nested(*splits, by, found.names[whole[-1]])
        except TrainingError:
            continue
    _, firsts, trial, sizes = np.unique(
        data.trials, return_index=True, return_inverse=True, return_counts=True
    )
    stretch = ((np.arange(len(trial)) - firsts[trial] + 1) * _STRETCHES - 1) // sizes[trial]
    layout = data.signal.layout
    reach = -(-layout.window // layout.hop) - 1

    def clear_of(tested: Mask) -> Mask:
        return np.asarray(np.convolve(tested, np.ones(2 * reach + 1))[reach : reach + len(tested)] == 0)

    return Nested(*_splits(data, stretch, _STRETCHES - 1, clear_of), "time", "the last fifth of each trial")


def _splits(
    data: TrainingSet, fold_of: NDArray[np.int64], held_out: int, clear_of: Callable[[Mask], Mask]
) -> tuple[Split, list[Split]]:
    outer, inner = fold_of == held_out, [fold_of == fold for fold in np.unique(fold_of) if fold != held_out]
    searched = clear_of(outer)
    pairs = [(searched & clear_of(tested), searched & tested) for tested in inner]
    scarce = {name for train, _ in [(searched, outer), *pairs] for name in data.scarce_classes(train)}
    if scarce or not any(test.any() for _, test in pairs):
        raise TrainingError(
            f"There is too little of {listed(sorted(scarce) or data.blueprint.classes)} to search on one "
            "part and test on another. Record more, lower --settle, or leave these out with --classes."
        )
    splits = [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in pairs if test.any()]
    return (np.flatnonzero(searched), np.flatnonzero(outer)), splits
