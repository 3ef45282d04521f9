"""The job `learn`: a pipeline's model learns from recordings of its use."""

import asyncio
from typing import Any, Literal

from nervelane.pipelines.adaptation.use import learn
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import Settings, Text
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.service.common.errors import ConflictError
from nervelane.service.jobs.kinds.adapt import OnPipeline
from nervelane.service.jobs.kinds.base import Outcome, Stores, Work

_LOOK_S, _MOST_LOOKS = 0.1, 1200


class Feedback(Settings):
    """On the wearer's last movement."""

    meant: Text | None = None
    """The class that it was. Rest means that it was no command. Without one, it was only taken wrongly."""


class LearnJob(OnPipeline):
    """Stores a model only if the update passes its check. Signal that teaches nothing is no failure."""

    kind: Literal["learn"]
    wrong: bool = False
    """The model got the last movement of the last recording wrong."""
    meant: Text | None = None
    """The class that this movement was meant as."""

    def run(self, work: Work) -> Outcome:
        old, recordings = from_bytes(work.blobs["model"]), self.open(work)
        options = self.model_dump(include={"wrong", "meant"})
        try:
            result = learn(old, recordings, **options, backend=work.backend, progress=work.progress)
        except TrainingError as error:
            return Outcome(
                {"old_model_id": old.id, "is_better": False, "comparison": str(error), "warnings": []}
            )
        return Outcome(result.describe(), to_bytes(result.model) if result.is_better else b"")

    def objection(self, result: dict[str, Any]) -> str | None:
        return None if result["is_better"] else " ".join([result["comparison"], *result["warnings"]])

    async def succeed(self, stores: Stores, result: dict[str, Any]) -> None:
        """A swap could interrupt a grip, or clear a misfit, so it waits for a moment with neither."""
        pipeline = stores.pipelines.get(self.pipeline)
        for _ in range(_MOST_LOOKS):
            if pipeline.is_closed:
                break
            latest = pipeline.watchdog.latest
            if latest["label"] == pipeline.watchdog.safe_label and latest["state"] != "bad_signal":
                ids = (result["old_model_id"], result["name"], result["model_id"])
                await stores.pipelines.succeed(self.pipeline, *ids, from_use=True)
                pipeline.usage.count_update()
                return
            await asyncio.sleep(_LOOK_S)
        raise ConflictError("The pipeline had no moment without a command for the swap.")
