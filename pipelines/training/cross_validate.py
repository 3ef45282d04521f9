"""Scores a recipe on recordings, with each part of them held out in turn."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.errors import TrainingError
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.training.folds import Grouping, refuse_copies, split
from nervelane.pipelines.training.material import gather
from nervelane.pipelines.training.tally import Evaluation, Tally
from nervelane.pipelines.training.train import Fitter, Progress

_FITTING_SHARE = 0.8


@dataclass(frozen=True, kw_only=True)
class CrossValidation(Evaluation):
    """The figures of all folds together. Each trial was scored once, by a model that never saw it."""

    by: str
    folds: list[dict[str, Any]]
    """Each with `held_out` in words, `balanced_accuracy`, `trial_accuracy` and `trials`."""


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
    report: str | os.PathLike[str] | None = None,
    backend: str = "auto",
    progress: Progress | None = None,
) -> CrossValidation:
    """Train and evaluate once for each fold. A run is a recording.

    Without `by`, it is the first of run, repetition and trial that leaves some of every class to learn from.
    The other arguments are those of `train` and `evaluate`.
    """
    material = gather(
        recipe, recordings, classes=classes, rest=rest, settle_s=settle_s, seed=seed, backend=backend
    )
    refuse_copies(recordings)
    parts = split(material, by, folds)
    tally, scores = Tally(material.blueprint, recordings, settle_s, policy or Policy()), []
    for fold, name in enumerate(parts.names):

        def within(first: float, last: float, fold: int = fold) -> Progress | None:
            count = len(parts.names)
            return progress and (
                lambda share, step: progress(
                    (fold + first + share * (last - first)) / count, f"fold {fold + 1}: {step}"
                )
            )

        held_out = parts.of_window == fold
        try:
            model = Fitter(material, held_out, progress=within(0, _FITTING_SHARE)).model()
        except TrainingError as error:
            raise TrainingError(f"Without {name}: {error}") from None
        trials = {material.origins[trial] for trial in np.unique(material.trials[held_out])}
        found = tally.play(model, backend, only=trials, progress=within(_FITTING_SHARE, 1))
        accuracies = {"balanced_accuracy": found.balanced_accuracy, "trial_accuracy": found.trial_accuracy}
        scores.append({"held_out": name, **accuracies, "trials": len(trials)})
    result = CrossValidation(**dataclasses.asdict(tally.evaluation()), by=parts.by, folds=scores)
    if report is not None:
        from nervelane.pipelines.training.report import write_report

        write_report(report, f"Cross-validation by {parts.by}", result, tally, scores)
    return result
