"""The job `train`, and what it shares with the other jobs that fit a recipe."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from nervelane.pipelines import Model, Recording, train
from nervelane.pipelines.common import atomic
from nervelane.pipelines.common.limits import MOST_CLASSES
from nervelane.pipelines.common.settings import Text, listed
from nervelane.pipelines.models.file import to_bytes
from nervelane.pipelines.recipes.joints import Combinations, Joints
from nervelane.pipelines.reports import page
from nervelane.service.jobs.kinds.base import (
    MakesModel,
    Outcome,
    PresetOrRecipe,
    Seed,
    SettleSeconds,
    WithBackground,
    Work,
)


class Learning(WithBackground):
    """A job that takes the options of `train`."""

    classes: Annotated[tuple[Text, ...], Field(min_length=1, max_length=MOST_CLASSES)] | None = None
    rest: Text | None = None
    settle_s: SettleSeconds = 0.0
    seed: Seed = 0

    def options(self, work: Work) -> dict[str, Any]:
        """As keyword arguments."""
        own = self.model_dump(include={"classes", "rest", "settle_s", "seed"})
        own |= {"background": self.open_background(work)}
        return own | {"backend": work.backend, "progress": work.progress}


class Fitting(Learning):
    """A job that fits whole models of a recipe."""

    recipe: PresetOrRecipe
    """A preset's name, or a recipe."""
    joints: Joints | None = None
    """In place of the recipe's own. Each has one or two movements."""
    combinations: Combinations | None = None

    def options(self, work: Work) -> dict[str, Any]:
        return super().options(work) | {"joints": self.joints, "combinations": self.combinations}


class TrainJob(MakesModel, Fitting):
    """Trains a model, stores it, and writes `report.html`."""

    kind: Literal["train"]

    def run(self, work: Work) -> Outcome:
        recordings = self.open(work)
        model = train(self.recipe, recordings, **self.options(work))
        atomic.save(_report(model, recordings), work.file("report.html"))
        return Outcome(model=to_bytes(model))


def _report(model: Model, recordings: Sequence[Recording]) -> bytes:
    about = model.describe()
    trials = Counter(trial.label for recording in recordings for trial in recording.trials)
    facts = [
        ("Id", model.id),
        ("Gives", model.purpose),
        ("Channels", f"{listed(model.channels)}, at {model.rate_hz:g} Hz"),
        ("Window", f"{about['window_ms']:g} ms, every {about['hop_ms']:g} ms"),
    ]
    taught = [(name, trials[name]) for name in model.classes]
    return page.render(
        "A trained model",
        page.note(listed(recording.name for recording in recordings)),
        *map(page.warning, about["warnings"]),
        page.table(("", ""), facts),
        page.section("What it was shown", page.table(("Class", "Trials"), taught)) if taught else None,
        page.section(
            "Next",
            page.paragraph(
                "Training gives no score. Evaluate the model on repetitions that it has not seen, or "
                "cross-validate its recipe. Then give it to a pipeline, and watch its predictions "
                "before you arm it."
            ),
        ),
    )
