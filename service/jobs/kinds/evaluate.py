"""The jobs `evaluate` and `cross_validate`. Each writes `report.html`."""

import dataclasses
from typing import Literal

from pydantic import Field

from nervelane.pipelines import Policy, cross_validate, evaluate
from nervelane.pipelines.evaluation.folds import MOST_FOLDS, Grouping
from nervelane.pipelines.models.file import from_bytes
from nervelane.service.jobs.kinds.base import (
    Needs,
    Outcome,
    SettleSeconds,
    Stores,
    WithBackground,
    Work,
)
from nervelane.service.jobs.kinds.train import Fitting
from nervelane.service.store.folder import Name


class EvaluateJob(WithBackground):
    """Scores a stored model."""

    kind: Literal["evaluate"]
    model: Name
    settle_s: SettleSeconds = 0.0
    policy: Policy = Field(default_factory=Policy)
    """For the figures about commands."""

    async def prepare(self, stores: Stores) -> Needs:
        return (await super().prepare(stores))._replace(model=self.model)

    def run(self, work: Work) -> Outcome:
        score = evaluate(
            from_bytes(work.blobs["model"]),
            self.open(work),
            settle_s=self.settle_s,
            background=self.open_background(work),
            policy=self.policy,
            report=work.file("report.html"),
            backend=work.backend,
            progress=work.progress,
        )
        return Outcome(dataclasses.asdict(score))


class CrossValidateJob(Fitting):
    """Scores a recipe, with each part of the recordings held out in turn."""

    kind: Literal["cross_validate"]
    by: Grouping | None = None
    """By default, the first that works. A run is a recording."""
    folds: int | None = Field(None, ge=2, le=MOST_FOLDS)
    policy: Policy = Field(default_factory=Policy)
    """For the figures about commands."""

    def run(self, work: Work) -> Outcome:
        score = cross_validate(
            self.recipe,
            self.open(work),
            by=self.by,
            folds=self.folds,
            policy=self.policy,
            report=work.file("report.html"),
            **self.options(work),
        )
        return Outcome(dataclasses.asdict(score))
