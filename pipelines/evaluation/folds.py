"""Splits for cross-validation. Neighbouring windows overlap, so a trial is never divided."""

import hashlib
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings.recording import Recording, Span
from nervelane.pipelines.training.training_set import TrainingSet

Grouping: TypeAlias = Literal["run", "repetition", "trial"]

MOST_FOLDS = 1000
_USUAL_FOLDS = 5
_MOST_LEFT_OUT_SINGLY = 10


class Folds(NamedTuple):
    """Which windows are tested together."""

    by: Grouping
    of_window: NDArray[np.int64]
    """(windows,) the fold in which each is tested."""
    names: list[str]
    """What each fold holds out, such as `repetition 0, 5`."""


def split(data: TrainingSet, by: Grouping | None = None, count: int | None = None) -> Folds:
    """Folds that each leave something of every class to learn from. Raises `TrainingError` if there are none.

    Without `by`, it is the first of run, repetition and trial that works. Without `count`, there is one for
    each run, or for each repetition of the rarest class. Above ten of those, and by trial, there are five.
    """
    if by is not None and by not in get_args(Grouping):
        raise TrainingError(f'Cross-validation is by run, repetition or trial, and not by "{by}".')
    if count is not None and not 2 <= count <= MOST_FOLDS:
        raise TrainingError(f"The number of folds must be from 2 to {MOST_FOLDS}, but is {count}.")
    if by is None:
        for grouping in ("run", "repetition"):
            try:
                return split(data, grouping, count)
            except TrainingError:
                continue
    folds = _by_trial(data, count) if by is None or by == "trial" else _by_group(data, by, count)
    for fold, name in enumerate(folds.names):
        tested = folds.of_window == fold
        if scarce := data.scarce_classes(data.clear_of(tested)):
            raise TrainingError(
                f"Without {name}, too little of {listed(scarce)} is left to learn from. "
                f"Each class must be in at least two {folds.by}s. "
                "Record more, or leave these out with --classes."
            )
        if data.values is not None and not np.isfinite(data.values[tested]).all(axis=1).any():
            raise TrainingError(
                f"No window of {name} has all its targets. Choose another --by, or fewer --folds."
            )
    return folds


def split_spans(spans: Sequence[Span], fold: int, count: int) -> tuple[list[Span], list[Span]]:
    """The background that a fold learns from, and what it is tested on: its own part of each span."""
    learned, tested = [], []
    for recording, start, stop in spans:
        first, last = (start + (stop - start) * edge // count for edge in (fold, fold + 1))
        learned += [
            Span(recording, *edges) for edges in ((start, first), (last, stop)) if edges[0] < edges[1]
        ]
        tested.append(Span(recording, first, last))
    return learned, tested


def refuse_copies(recordings: Sequence[Recording]) -> None:
    """A copy would be learned from while its twin is tested."""
    seen: dict[bytes, str] = {}
    for recording in recordings if len(recordings) > 1 else ():
        digest = hashlib.sha256()
        for block in recording.blocks():
            digest.update(np.ascontiguousarray(block).data)
        if (key := digest.digest()) in seen:
            raise TrainingError(f"{seen[key]} and {recording.name} hold the same signal. Give it once.")
        seen[key] = recording.name


def _by_group(data: TrainingSet, by: Grouping, count: int | None) -> Folds:
    groups, group_of = np.unique(data.runs if by == "run" else data.repetitions, return_inverse=True)
    usual = len(groups)
    if by == "repetition":  # Further folds would hold only the classes that have the most trials.
        known = data.values is None or np.isfinite(data.values).all(axis=1)
        counts = (
            len(np.unique(group_of[known & (data.labels == label)])) for label in np.unique(data.labels)
        )
        usual = min(counts, default=0)
    usual = max(usual, 2) if usual <= _MOST_LEFT_OUT_SINGLY else _USUAL_FOLDS
    count = _checked(count or usual, len(groups), by)
    names = [f"{group} ({data.run_names[group]})" if by == "run" else group for group in groups]
    # They are dealt in turn, since a class with many trials, such as rest, alone has the high numbers.
    return Folds(by, group_of % count, [f"{by} {listed(names[fold::count])}" for fold in range(count)])


def _by_trial(data: TrainingSet, count: int | None) -> Folds:
    """Each class's trials are cut into stretches of time, so that few lie beside a trial that is learned."""
    labels = data.labels[np.unique(data.trials, return_index=True)[1]]
    sizes = np.bincount(labels, minlength=1)
    count = _checked(count or min(_USUAL_FOLDS, int(sizes.max())), int(sizes.max()), "trial")
    fold_of = np.zeros(len(labels), np.int64)
    for label, size in enumerate(sizes.tolist()):
        fold_of[labels == label] = np.arange(size) * count // max(size, 1)
    whole = "each class's trials" if data.blueprint.classes else "the time"
    names = [f"part {fold + 1} of {count} of {whole}" for fold in range(count)]
    return Folds("trial", fold_of[data.trials], names)


def _checked(count: int, groups: int, by: Grouping) -> int:
    if not 2 <= count <= groups:
        what = "trials of a class" if by == "trial" else f"{by}s"
        remedy = "Ask for fewer with --folds" if groups > 1 else "Record more, or choose another --by"
        raise TrainingError(
            f"Cross-validation by {by} needs at least {max(count, 2)} {what}, but finds {groups}. {remedy}."
        )
    return count
