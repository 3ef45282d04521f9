"""Scores a model on labelled recordings."""

import os
from collections.abc import Sequence

from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.training.regression import RegressionScore, evaluate_regression
from nervelane.pipelines.training.tally import Evaluation, Tally
from nervelane.pipelines.training.train import Progress


def evaluate(
    model: Model,
    recordings: Sequence[Recording],
    *,
    settle_s: float = 0.0,
    backend: str = "auto",
    progress: Progress | None = None,
    policy: Policy | None = None,
    report: str | os.PathLike[str] | None = None,
) -> Evaluation | RegressionScore:
    """Score `model`, and write an HTML page to `report`. A regression gets a `RegressionScore`.

    `settle_s` leaves out windows that start less than this long after a change of label. `policy` bears only
    on the figures about commands.
    """
    if not model.classes:
        return evaluate_regression(model, recordings, backend, report)
    tally = Tally(model.blueprint, recordings, settle_s, policy or Policy())
    tally.play(model, backend, progress=progress)
    result = tally.evaluation()
    if report is not None:
        from nervelane.pipelines.training.report import write_report

        write_report(report, f"Evaluation of model {model.id}", result, tally)
    return result
