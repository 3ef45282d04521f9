"""Scores a recipe on recordings, with each part of them held out in turn."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.progress import Progress, within
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.evaluation import regression
from nervelane.pipelines.evaluation.folds import Grouping, refuse_copies, split
from nervelane.pipelines.evaluation.regression import Estimates, RegressionScore
from nervelane.pipelines.evaluation.report import render
from nervelane.pipelines.evaluation.tally import Evaluation, Tally
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.training.members import answer
from nervelane.pipelines.training.targets import as_values
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import Mask, TrainingSet, gather

_FITTING_SHARE = 0.8
_Found = TypeVar("_Found")


@dataclass(frozen=True, kw_only=True)
class CrossValidation(Evaluation):
    """The figures of all folds together. Each trial was scored once, by a model that never saw it."""

    by: str
    folds: list[dict[str, Any]]
    """Each with `held_out` in words, `balanced_accuracy`, `trial_accuracy` and `trials`."""


@dataclass(frozen=True, kw_only=True)
class RegressionFolds(RegressionScore):
    """The same for a regression."""

    by: str
    folds: list[dict[str, Any]]
    """Each with `held_out` in words, `r2` and `windows`."""


def cross_validate(
    recipe: Recipe | str,
    recordings: Sequence[Recording],
    *,
    by: Grouping | None = None,
    folds: int | None = None,
    classes: Sequence[str] | None = None,
    rest: str | None = None,
    settle_s: float = 0.0,
    seed: int = 0,
    policy: Policy | None = None,
    report: FilePath | None = None,
    backend: str = "auto",
    progress: Progress | None = None,
) -> CrossValidation | RegressionFolds:
    """Train and evaluate once for each fold. A run is a recording.

    Without `by`, it is the first of run, repetition and trial that leaves some of every class to learn from.
    The other arguments are those of `train` and `evaluate`.
    """
    data = gather(
        recipe, recordings, classes=classes, rest=rest, settle_s=settle_s, seed=seed, backend=backend
    )
    refuse_copies(recordings)
    parts = split(data, by, folds)
    title, count = f"Cross-validation by {parts.by}", len(parts.names)

    def each_fold(work: Callable[[Mask, Progress], _Found]) -> list[_Found]:
        found = []
        for fold, name in enumerate(parts.names):
            own = within(progress, fold / count, (fold + 1) / count, f"fold {fold + 1}: ")
            try:
                found.append(work(parts.of_window == fold, own))
            except TrainingError as error:
                raise TrainingError(f"Without {name}: {error}") from None
        return found

    if data.values is not None:
        regression.refuse_policy(policy)
        names = [control.name for control in data.blueprint.controls]
        estimates = Estimates(names, data.runs, data.samples, data.values, np.zeros_like(data.values))
        for fold, values in enumerate(each_fold(functools.partial(_estimate, data))):
            estimates.found[parts.of_window == fold] = values
        scores = estimates.fold_scores(parts.of_window, parts.names)
        if report is not None:
            save(regression.render(title, estimates, recordings, scores), report)
        return RegressionFolds(**dataclasses.asdict(estimates.score()), by=parts.by, folds=scores)

    tally = Tally(data.blueprint, recordings, settle_s, policy or Policy())
    played = each_fold(functools.partial(_play, data, tally, backend))
    scores = [{"held_out": name, **own} for name, own in zip(parts.names, played, strict=True)]
    result = CrossValidation(**dataclasses.asdict(tally.evaluation()), by=parts.by, folds=scores)
    if report is not None:
        save(render(title, result, tally, scores), report)
    return result


def _play(
    data: TrainingSet, tally: Tally, backend: str, held_out: Mask, progress: Progress
) -> dict[str, Any]:
    model = Fitter(data, held_out, progress=within(progress, 0, _FITTING_SHARE)).model()
    trials = {data.origins[trial] for trial in np.unique(data.trials[held_out])}
    found = tally.play(model, backend, only=trials, progress=within(progress, _FITTING_SHARE, 1))
    accuracies = {"balanced_accuracy": found.balanced_accuracy, "trial_accuracy": found.trial_accuracy}
    return accuracies | {"trials": len(trials)}


def _estimate(data: TrainingSet, held_out: Mask, progress: Progress) -> NDArray[np.float64]:
    fitter, backend = Fitter(data, held_out, progress=progress), data.signal.backend
    recipe, controls = data.blueprint.recipe, data.blueprint.controls
    with backend.batch():
        fitter.members(rows := fitter.features())
        return as_values(answer(recipe, fitter.learned, rows[held_out], len(controls), backend), controls)
