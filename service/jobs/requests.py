"""The kinds of job: the bodies of `POST /v1/jobs`."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from nervelane.pipelines.limits import MOST_CLASSES
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.settings import Settings, Text
from nervelane.service.runtime.settings import Name

_PresetOrRecipe = Annotated[
    Annotated[Name, Tag("preset")] | Annotated[Recipe, Tag("recipe")],
    Discriminator(lambda value: "preset" if isinstance(value, str) else "recipe"),
]


class _OnRecordings(Settings):
    recordings: tuple[Name, ...] = Field(min_length=1, max_length=256)
    """Names under /v1/recordings."""
    read: ReadOptions = Field(default_factory=ReadOptions)
    settle_s: float = Field(0.0, ge=0, le=3600)
    """Leave out windows that start less than this long after a change of label."""


class TrainJob(_OnRecordings):
    """Trains a model, and stores it."""

    kind: Literal["train"]
    recipe: _PresetOrRecipe
    """A preset's name, or a recipe."""
    model: Name
    """The name to store it under."""
    classes: Annotated[tuple[Text, ...], Field(min_length=1, max_length=MOST_CLASSES)] | None = None
    rest: Text | None = None
    seed: int = Field(0, ge=0, lt=2**32)


class EvaluateJob(_OnRecordings):
    """Scores a stored model."""

    kind: Literal["evaluate"]
    model: Name


AnyJob = Annotated[TrainJob | EvaluateJob, Field(discriminator="kind")]
