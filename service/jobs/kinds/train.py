"""The job `train`, and what it shares with the other jobs that fit a recipe."""

from typing import Annotated, Any, Literal

from pydantic import Field

from nervelane.pipelines import train
from nervelane.pipelines.limits import MOST_CLASSES
from nervelane.pipelines.models.file import to_bytes
from nervelane.pipelines.settings import Text
from nervelane.service.jobs.kinds.base import OnRecordings, Outcome, PresetOrRecipe, Seed, SettleSeconds, Work
from nervelane.service.store.settings import Name


class Learning(OnRecordings):
    """A job that takes the options of `train`."""

    classes: Annotated[tuple[Text, ...], Field(min_length=1, max_length=MOST_CLASSES)] | None = None
    rest: Text | None = None
    settle_s: SettleSeconds = 0.0
    seed: Seed = 0

    def options(self, work: Work) -> dict[str, Any]:
        """As keyword arguments."""
        own = {"classes": self.classes, "rest": self.rest, "settle_s": self.settle_s, "seed": self.seed}
        return own | {"backend": work.backend, "progress": work.progress}


class TrainJob(Learning):
    """Trains a model, and stores it."""

    kind: Literal["train"]
    recipe: PresetOrRecipe
    """A preset's name, or a recipe."""
    model: Name
    """The name to store it under."""

    @property
    def stores_model(self) -> str:
        return self.model

    def run(self, work: Work) -> Outcome:
        return Outcome(model=to_bytes(train(self.recipe, self.open(work), **self.options(work))))
