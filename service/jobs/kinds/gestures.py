"""The job `gestures`: adds, redoes or drops gestures of the model that a pipeline runs."""

from typing import Annotated, Any, Literal

from pydantic import Field

from nervelane.pipelines.adaptation.gestures import change_gestures
from nervelane.pipelines.common.limits import MOST_CLASSES
from nervelane.pipelines.common.settings import Text
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.service.jobs.kinds.adapt import OnPipeline
from nervelane.service.jobs.kinds.base import Outcome, SettleSeconds, Work
from nervelane.service.store.folder import FileName

_Names = Annotated[tuple[Text, ...], Field(max_length=MOST_CLASSES)]


class GesturesJob(OnPipeline):
    """Changes gestures without the others being recorded again. Other classes need a disarmed pipeline."""

    kind: Literal["gestures"]
    recordings: tuple[FileName, ...] = Field((), max_length=256)
    """Names under /v1/recordings. Dropping needs none."""
    add: _Names = ()
    redo: _Names = ()
    drop: _Names = ()
    settle_s: SettleSeconds = 0.0

    def run(self, work: Work) -> Outcome:
        options = self.model_dump(include={"add", "redo", "drop", "settle_s"})
        old = from_bytes(work.blobs["model"])
        result = change_gestures(
            old, self.open(work), **options, backend=work.backend, progress=work.progress
        )
        return Outcome(result.describe(), to_bytes(result.model))

    def objection(self, result: dict[str, Any]) -> str | None:
        too_near = (each["advice"] for each in result["neighbours"] if each["is_too_near"])
        return " ".join(filter(None, (result["unfit"], *too_near))) or None
