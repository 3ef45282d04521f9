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
    OnRecordings,
    Outcome,
    SettleSeconds,
    Stores,
    WithBackground,
    Work,
)
from nervelane.service.store.folder import FileName, Name


class OnPipeline(MakesModel, OnRecordings):
    """A job that makes a new model from the one that a pipeline runs."""

    pipeline: Name
    swap: bool = True
    """Swap the new model in if its check favours it, and the pipeline still runs the old one."""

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

    def objection(self, result: dict[str, Any]) -> str | None:
        """Why the new model must not be swapped in."""
        return None if result["is_better"] else "The new model is not shown to be better."

    async def succeed(self, stores: Stores, result: dict[str, Any]) -> None:
        """Swap it in."""
        await stores.pipelines.succeed(
            self.pipeline, result["old_model_id"], result["name"], result["model_id"]
        )

    async def conclude(self, stores: Stores, result: dict[str, Any]) -> dict[str, Any]:
        reason = self.objection(result) if self.swap else "No swap was asked for."
        if reason is None:
            try:
                await self.succeed(stores, result)
            except NervelaneError as error:
                reason = str(error)
        return result | {"swapped": reason is None, "not_swapped_because": reason}


class AdaptJob(OnPipeline, WithBackground):
    """Adapts the model that a pipeline runs, and stores the new one."""

    kind: Literal["adapt"]
    recordings: tuple[FileName, ...] = Field((), max_length=256)
    """Names under /v1/recordings. With `background`, there may be none."""
    labels: bool = True
    """With false, the recordings' labels are ignored."""
    settle_s: SettleSeconds = 0.0

    @model_validator(mode="after")
    def _has_signal(self) -> Self:
        if not (self.recordings or self.background):
            raise ValueError("give recordings, or background")
        return self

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
