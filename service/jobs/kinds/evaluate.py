"""The job `evaluate`."""

import dataclasses
from typing import Literal

from nervelane.pipelines import evaluate
from nervelane.pipelines.models.file import from_bytes
from nervelane.service.jobs.kinds.base import Inputs, OnRecordings, Outcome, SettleSeconds, Stores, Work
from nervelane.service.runtime.settings import Name


class EvaluateJob(OnRecordings):
    """Scores a stored model."""

    kind: Literal["evaluate"]
    model: Name
    settle_s: SettleSeconds = 0.0

    async def prepare(self, stores: Stores) -> Inputs:
        return (await super().prepare(stores)).and_blobs(model=await stores.model_file(self.model))

    def run(self, work: Work) -> Outcome:
        score = evaluate(
            from_bytes(work.inputs.blobs["model"]),
            self.open(work),
            settle_s=self.settle_s,
            backend=work.backend,
            progress=work.progress,
        )
        return Outcome(dataclasses.asdict(score))
