"""The job `adapt`: recalibrates a pipeline's model, and swaps the new one in if it is better."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.adaptation.adapt import adapt
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.service.common.errors import ConflictError
from nervelane.service.jobs.kinds.base import (
    MakesModel,
    Needs,
    Outcome,
    SettleSeconds,
    Stores,
    WithBackground,
    Work,
)
from nervelane.service.store.folder import FileName, Name


class AdaptJob(MakesModel, WithBackground):
    """Adapts the model that a pipeline runs, and stores the new one."""

    kind: Literal["adapt"]
    recordings: tuple[FileName, ...] = Field((), max_length=256)
    """Names under /v1/recordings. With `background`, there may be none."""
    pipeline: Name
    labels: bool = True
    """With false, the recordings' labels are ignored."""
    settle_s: SettleSeconds = 0.0
    swap: bool = True
    """Swap the new model in if the comparison favours it, and the pipeline still runs the old one."""

    @model_validator(mode="after")
    def _has_signal(self) -> Self:
        if not (self.recordings or self.background):
            raise ValueError("give recordings, or background")
        return self

    async def prepare(self, stores: Stores) -> Needs:
        pipeline = stores.pipelines.get(self.pipeline)
        if (running := pipeline.model) is None:
            raise ConflictError(f'Pipeline "{self.pipeline}" runs no model, so there is none to adapt.')
        if self.pipeline in stores.pipelines.rollbacks_to(self.model):
            raise ConflictError(
                f'A rollback of pipeline "{self.pipeline}" returns to model "{self.model}". '
                "Store the new model under another name, or delete that one first."
            )
        return (await super().prepare(stores))._replace(model=running.name)

    def run(self, work: Work) -> Outcome:
        result = adapt(
            from_bytes(work.blobs["model"]),
            self.open(work),
            background=self.open_background(work),
            labels=self.labels,
            settle_s=self.settle_s,
            backend=work.backend,
            progress=work.progress,
        )
        return Outcome(result.describe(), to_bytes(result.model))

    async def conclude(self, stores: Stores, result: dict[str, Any]) -> dict[str, Any]:
        reason = None
        if not self.swap:
            reason = "No swap was asked for."
        elif not result["is_better"]:
            reason = "The new model is not shown to be better."
        else:
            try:
                await stores.pipelines.succeed(
                    self.pipeline, result["old_model_id"], result["name"], result["model_id"]
                )
            except NervelaneError as error:
                reason = str(error)
        return result | {"swapped": reason is None, "not_swapped_because": reason}
