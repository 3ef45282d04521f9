"""The job `train`."""

from typing import Annotated, Literal

from pydantic import Field

from nervelane.pipelines import train
from nervelane.pipelines.limits import MOST_CLASSES
from nervelane.pipelines.models.file import to_bytes
from nervelane.pipelines.settings import Text
from nervelane.service.jobs.kinds.base import OnRecordings, Outcome, PresetOrRecipe, Seed, SettleSeconds, Work
from nervelane.service.runtime.settings import Name


class TrainJob(OnRecordings):
    """Trains a model, and stores it."""

    kind: Literal["train"]
    recipe: PresetOrRecipe
    """A preset's name, or a recipe."""
    model: Name
    """The name to store it under."""
    classes: Annotated[tuple[Text, ...], Field(min_length=1, max_length=MOST_CLASSES)] | None = None
    rest: Text | None = None
    settle_s: SettleSeconds = 0.0
    seed: Seed = 0

    @property
    def stores_model(self) -> str:
        return self.model

    def run(self, work: Work) -> Outcome:
        model = train(
            self.recipe,
            self.open(work),
            classes=self.classes,
            rest=self.rest,
            settle_s=self.settle_s,
            seed=self.seed,
            backend=work.backend,
            progress=work.progress,
        )
        return Outcome(model=to_bytes(model))
