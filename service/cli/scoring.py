"""Commands that score: evaluate and cross-validate."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

import typer

from nervelane import pipelines
from nervelane.service.cli import common, offline
from nervelane.service.cli.common import AsJson, Backend, Report, Settle
from nervelane.service.cli.offline import (
    Background,
    Caution,
    Files,
    ModelFile,
    RecipeName,
    RestGate,
    Threshold,
    Training,
    Vote,
    trains,
)
from nervelane.service.cli.reading import Opener, reads_recordings


@reads_recordings
def evaluate(
    open_file: Opener,
    model: ModelFile,
    files: Files,
    settle: Settle = 0.0,
    report: Report = None,
    threshold: Threshold = None,
    vote: Vote = None,
    caution: Caution = None,
    select: offline.Select = None,
    error_rate: offline.ErrorRate = None,
    background: Background = None,
    include_learned: Annotated[
        bool, typer.Option("--include-learned", help="Also score what the model learned from.")
    ] = False,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled recordings, without what it learned from."""
    policy = offline.policy_of(threshold, vote, caution, select, error_rate)
    loaded, recordings = pipelines.load_model(model), [open_file(file) for file in files]
    common.check_output(report, inputs=[model, *files, *(background or ())])
    with common.progress_bar("Evaluating") as progress:
        result = pipelines.evaluate(
            loaded,
            recordings,
            settle_s=settle,
            background=offline.open_background(open_file, background),
            policy=policy,
            report=report,
            include_learned=include_learned,
            backend=backend,
            progress=progress,
        )
    _show(result, report, as_json)


@reads_recordings
@trains
def cross_validate(
    training: Training,
    open_file: Opener,
    recipe: RecipeName,
    files: Files,
    by: Annotated[
        Literal["run", "repetition", "trial"] | None,
        typer.Option(help="What is held out. A run is a file.", show_default="the first that works"),
    ] = None,
    folds: Annotated[
        int | None, typer.Option(help="How many.", show_default="one for each run or repetition, or 5")
    ] = None,
    rest_gate: RestGate = None,
    joint: offline.Joint = None,
    combinations: offline.Combinations = None,
    report: Report = None,
    threshold: Threshold = None,
    vote: Vote = None,
    caution: Caution = None,
    select: offline.Select = None,
    error_rate: offline.ErrorRate = None,
    background: Background = None,
    as_json: AsJson = False,
) -> None:
    """Score a recipe, with each part of the recordings held out in turn."""
    from nervelane.pipelines.evaluation import beats, regression
    from nervelane.pipelines.evaluation.report import fold_table

    policy = offline.policy_of(threshold, vote, caution, select, error_rate)
    loaded = offline.recipe_of(recipe, rest_gate, joint, combinations)
    recordings = [open_file(file) for file in files]
    common.check_output(report, inputs=[Path(recipe), *files, *(background or ())])
    with common.progress_bar("Cross-validating") as progress:
        result = pipelines.cross_validate(
            loaded,
            recordings,
            by=by,
            folds=folds,
            background=offline.open_background(open_file, background),
            policy=policy,
            report=report,
            progress=progress,
            **training,
        )
    if not as_json:
        table = beats.fold_table if loaded.epochs == "beats" else fold_table
        common.print_table(*(regression.fold_table if loaded.regressors else table)(result.folds))
        common.say()
    _show(result, report, as_json)


def _show(
    result: "pipelines.Evaluation | pipelines.RegressionScore | pipelines.BeatScore",
    report: Path | None,
    as_json: bool,
) -> None:
    from nervelane.pipelines.evaluation.report import summary

    if as_json:
        common.print_json(dataclasses.asdict(result))
        return
    if isinstance(result, pipelines.RegressionScore | pipelines.BeatScore):
        common.say(*result.summary())
    else:
        common.say(*summary(result), "")
        common.print_confusion(result.classes, result.confusion)
    if report:
        common.say(f"Wrote {report}.")
