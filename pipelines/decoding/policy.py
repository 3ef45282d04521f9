"""The settings of the rules in `rules/`."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from nervelane.kernels.ops import repair
from nervelane.pipelines.common.limits import MOST_CHANNELS, MOST_CLASSES
from nervelane.pipelines.common.settings import Settings, Text
from nervelane.pipelines.recipes.recipe import Recipe, can_select

_Few = Field(min_length=1, max_length=MOST_CLASSES)
_Vote = Annotated[
    Annotated[int, Field(ge=1, le=101), Tag("hops")] | Annotated[Literal["evidence"], Tag("kind")],
    Discriminator(lambda value: "kind" if isinstance(value, str) and not value.isdigit() else "hops"),
]

_USUAL_VOTE = 3

CO_CONTRACTION = "co-contraction"
"""A gesture that needn't be taught: all muscles are tensed at once."""


class Mode(Settings):
    """A set of commands."""

    name: Text
    commands: Annotated[tuple[Text, ...], _Few] | Annotated[dict[Text, Text], _Few]
    """The gestures, or a regression's controls, that work in it. A mapping gives gestures other labels."""

    @property
    def labels(self) -> dict[str, str]:
        """What each gesture commands."""
        return self.commands if isinstance(self.commands, dict) else {name: name for name in self.commands}


class Switch(Settings):
    """Gestures with which the wearer steers the pipeline. They command nothing."""

    sleep: Text | None = None
    """Puts it to sleep, and wakes it."""
    mode: Text | None = None
    """Steps to the next of the `modes`."""
    modes: tuple[Mode, ...] = Field((), max_length=32)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.sleep == self.mode and (self.sleep or not self.modes):
            raise ValueError("name a gesture for sleep, or another one for mode")
        if self.mode and len(self.modes) < 2:
            raise ValueError("a gesture for mode needs two modes or more")
        if len({mode.name for mode in self.modes}) < len(self.modes):
            raise ValueError("two modes have the same name")
        return self


class Policy(Settings):
    """How cautious a pipeline is."""

    threshold: float = Field(0.6, ge=0, le=1)
    """A prediction with less confidence is rejected."""
    vote: _Vote = "evidence"
    """With `evidence`, a clear gesture is commanded sooner than a doubtful one, by a model with a rest gate.
    With a number, a command needs more than half of so many latest hops, and 1 never waits."""
    max_bad_channels: int = Field(0, ge=0, le=MOST_CHANNELS)
    """With more faulty channels than this, the state is `bad_signal`."""
    max_estimated_channels: int = Field(0, ge=0, le=repair.MOST_CHANNELS)
    """So many faulty channels may be estimated from the others, by a model with a `repair` stage."""
    hysteresis: float = Field(0.0, ge=0, le=1)
    """A command that stands goes on down to a confidence of `threshold` less this."""
    dwell_ms: float = Field(0.0, ge=0, le=60_000)
    """How long a class must keep winning before it is commanded. Rest never waits."""
    dead_band: float = Field(0.1, ge=0, le=0.9)
    """The share of a control's range in which a velocity is 0, and a position doesn't follow."""
    ramp_ms: float = Field(0.0, ge=0, le=60_000)
    """The least time in which a velocity goes from 0 to its limit."""
    speed_map: Literal["linear", "fuzzy"] = "linear"
    """How effort becomes speed. `fuzzy` also slows down a command that the model is unsure of."""
    caution: float = Field(0.5, ge=0, le=1)
    """Higher gives fewer false starts and more missed gestures. It sets the rest gate's limits."""
    rest_gate: bool = True
    """Refuse movements that weren't taught, with a model that has a rest gate."""
    await_rest: bool = True
    """After a start or an interruption, command nothing until the wearer has been seen at rest."""
    check_fit: bool = True
    """Command nothing while the signal isn't the one that the model learned on."""
    switch: Switch | None = None
    select: bool | None = None
    """Add up evidence, and command each choice once, as an event. By default, as the model's recipe says."""
    error_rate: float = Field(0.05, ge=1e-6, le=0.25)
    """The chance of a wrong selection that is put up with. A lower one takes longer."""

    def selects(self, recipe: Recipe) -> bool:
        """Whether a model of this recipe makes selections."""
        return recipe.selects if self.select is None else self.select and can_select(recipe)

    def holds_commands(self, recipe: Recipe) -> bool:
        """Whether a class is commanded for as long as it lasts, and not once."""
        return bool(recipe.classifiers) and not (recipe.epochs or recipe.brief or self.selects(recipe))

    def voting_hops(self, *, has_gate: bool) -> int | None:
        """Of the vote, or None where evidence is weighed. Confidence alone is too little to go by."""
        return self.vote if self.vote != "evidence" else None if has_gate else _USUAL_VOTE

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.hysteresis > self.threshold:
            raise ValueError("hysteresis must not exceed threshold")
        return self
