"""Scores a recipe on recordings, with each part of them held out in turn."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.progress import Progress, within
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.evaluation import beats, regression
from nervelane.pipelines.evaluation.beats import BeatScore
from nervelane.pipelines.evaluation.commands import Commands
from nervelane.pipelines.evaluation.folds import Grouping, refuse_copies, split, split_spans
from nervelane.pipelines.evaluation.playing import Bench
from nervelane.pipelines.evaluation.regression import Estimates, RegressionScore
from nervelane.pipelines.evaluation.report import render
from nervelane.pipelines.evaluation.tally import Evaluation, Tally, count_background
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes.loading import with_joints
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording, Span
from nervelane.pipelines.training.background import spans_of
from nervelane.pipelines.training.members import answer
from nervelane.pipelines.training.targets import as_values
from nervelane.pipelines.training.train import Fitter, prepared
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
    background: Sequence[Recording] = (),
    joints: Mapping[str, Sequence[str]] | None = None,
    combinations: Sequence[str] | None = None,
) -> CrossValidation | RegressionFolds | BeatScore:
    """Train and evaluate once for each fold. A run is a recording.

    Without `by`, it is the first of run, repetition and trial that leaves some of every class to learn from.
    Each fold also holds out its own stretch of the `background`, and learns from the rest of it.
    The other arguments are those of `train` and `evaluate`.
    """
    recordings = prepared(recipe := with_joints(recipe, joints, combinations), recordings)
    options: dict[str, Any] = {"classes": classes, "rest": rest, "settle_s": settle_s, "seed": seed}
    data = gather(recipe, recordings, **options, backend=backend, with_controls=True)
    refuse_copies(recordings)
    if data.signal.layout.has_beats:
        beats.refuse_options(settle_s, background)
        score = beats.cross_validate_beats(data, recordings, by, folds, policy or Policy(), progress)
        return beats.reported(score, "Cross-validation by run", recordings, report)
    parts = split(data, by, folds)
    title, count = f"Cross-validation by {parts.by}", len(parts.names)
    spans, rules = spans_of(recordings, background), policy or Policy()

    def each_fold(work: Callable[[Fitter, Mask, Sequence[Span], Progress], _Found]) -> list[_Found]:
        found = []
        for fold, name in enumerate(parts.names):
            own = within(progress, fold / count, (fold + 1) / count, f"fold {fold + 1}: ")
            try:
                held_out, (learned, tested) = parts.of_window == fold, split_spans(spans, fold, count)
                learned = learned if data.blueprint.recipe.rest_gate else []
                fitter = Fitter(data, held_out, background=learned, progress=within(own, 0, _FITTING_SHARE))
                found.append(work(fitter, held_out, tested, within(own, _FITTING_SHARE, 1)))
            except TrainingError as error:
                raise TrainingError(f"Without {name}: {error}") from None
        return found

    if data.values is not None and recipe.regressors:
        regression.refuse_policy(policy, spans)
        commands = Commands(data.signal.layout, 0, [rules.caution])
        names = [control.name for control in data.blueprint.controls]
        estimates = Estimates(names, data.runs, data.samples, data.values, np.zeros_like(data.values))
        for fold, values in enumerate(each_fold(functools.partial(_estimate, data, commands, rules))):
            estimates.found[parts.of_window == fold] = values
        estimates = estimates._replace(background=commands.background_figures())
        scores = estimates.fold_scores(parts.of_window, parts.names)
        if report is not None:
            save(regression.render(title, estimates, recordings, scores), report)
        return RegressionFolds(**dataclasses.asdict(estimates.score()), by=parts.by, folds=scores)

    tally = Tally(data.blueprint, recordings, settle_s, rules, has_gate=bool(data.blueprint.recipe.rest_gate))
    played = each_fold(functools.partial(_play, data, tally, backend))
    scores = [{"held_out": name, **own} for name, own in zip(parts.names, played, strict=True)]
    result = CrossValidation(**vars(tally.evaluation()), by=parts.by, folds=scores)
    if report is not None:
        save(render(title, result, tally, scores), report)
    return result


def _play(
    data: TrainingSet,
    tally: Tally,
    backend: str,
    fitter: Fitter,
    held_out: Mask,
    background: Sequence[Span],
    progress: Progress,
) -> dict[str, Any]:
    trials = {data.origins[trial] for trial in np.unique(data.trials[held_out])}
    found = tally.play(fitter.model(), backend, only=trials, background=background, progress=progress)
    accuracies = {"balanced_accuracy": found.balanced_accuracy, "trial_accuracy": found.trial_accuracy}
    return accuracies | {"trials": len(trials)}


def _estimate(
    data: TrainingSet,
    commands: Commands,
    policy: Policy,
    fitter: Fitter,
    held_out: Mask,
    background: Sequence[Span],
    progress: Progress,
) -> NDArray[np.float64]:
    recipe, controls, backend = data.blueprint.recipe, data.blueprint.controls, data.signal.backend
    with backend.batch():
        fitter.members(rows := fitter.features())
        if background:
            fitter.guards()
            bench = Bench(Model(data.blueprint, fitter.learned), policy, commands.cautions, backend.name)
            count_background(commands, bench, background, None)
        return as_values(answer(recipe, fitter.learned, rows[held_out], len(controls), backend), controls)
