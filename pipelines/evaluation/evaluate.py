"""Scores a model on labelled recordings."""

from collections.abc import Sequence

from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.progress import Progress
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.evaluation import beats, regression
from nervelane.pipelines.evaluation.beats import BeatScore
from nervelane.pipelines.evaluation.commands import Commands
from nervelane.pipelines.evaluation.playing import Bench
from nervelane.pipelines.evaluation.regression import RegressionScore
from nervelane.pipelines.evaluation.report import render
from nervelane.pipelines.evaluation.tally import Evaluation, Tally, count_background
from nervelane.pipelines.evaluation.unseen import Unseen
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes.recipe import baseline_of, gives_rates
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.training.background import spans_of
from nervelane.pipelines.training.train import prepared


def evaluate(
    model: Model,
    recordings: Sequence[Recording],
    *,
    settle_s: float = 0.0,
    backend: str = "auto",
    progress: Progress | None = None,
    policy: Policy | None = None,
    report: FilePath | None = None,
    include_learned: bool = False,
    background: Sequence[Recording] = (),
) -> Evaluation | RegressionScore | BeatScore:
    """Score `model`, and write an HTML page to `report`.

    A regression gets a `RegressionScore`, and a model of heartbeats a `BeatScore`.
    `background` is everyday activity, in which false starts are counted.
    `settle_s` leaves out windows that start less than this long after a change of label. `policy` bears only
    on the figures about commands. What the model learned from is left out, unless `include_learned`.
    """
    recordings = prepared(model.recipe, recordings)
    title = f"Evaluation of model {model.id}"
    if gives_rates(model.recipe):
        raise TrainingError(
            "A model of motor units has no targets to score. Its report gives each unit's quality."
        )
    if baseline_of(model.recipe):
        raise TrainingError("A model for neurofeedback has no targets to score. predict gives its controls.")
    if model.layout.has_beats:
        beats.refuse_options(settle_s, background)
        score = beats.evaluate_beats(
            model, recordings, policy or Policy(), backend, progress, include_learned=include_learned
        )
        return beats.reported(score, title, recordings, report)
    unseen = Unseen(model, recordings, include_learned=include_learned)
    spans = spans_of(recordings, background)
    if not model.classes:
        regression.refuse_policy(policy, spans)
        commands = Commands(model.layout, 0, [(policy := policy or Policy()).caution])
        if spans:
            count_background(commands, Bench(model, policy, commands.cautions, backend), spans, unseen)
        estimates = regression.estimate(model, recordings, settle_s, backend, unseen)
        estimates = estimates._replace(background=commands.background_figures())
        if report is not None:
            save(regression.render(title, estimates, recordings), report)
        return estimates.score()
    tally = Tally(model.blueprint, recordings, settle_s, policy or Policy(), has_gate=model.has_gate)
    tally.play(model, backend, background=spans, unseen=unseen, progress=progress)
    result = tally.evaluation()
    if report is not None:
        save(render(title, result, tally), report)
    return result
