"""Each analysis's settings. The Python function, the command and the job all check theirs against these."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, model_validator

from nervelane.kernels.ops.rough_entropy import MOST_VALUES
from nervelane.pipelines.common.limits import MOST_CHANNELS, MOST_CLASSES
from nervelane.pipelines.common.settings import Settings, Text, validating

_Seed = Annotated[int, Field(ge=0, lt=2**32)]
_Share = Annotated[float, Field(gt=0, le=1)]
_Chosen = TypeVar("_Chosen", bound=Settings)


class _OfClasses(Settings):
    classes: Annotated[tuple[Text, ...], Field(min_length=1, max_length=MOST_CLASSES)] | None = None
    settle_s: float = Field(0.0, ge=0, le=3600)
    """Leave out windows that start less than this long after a change of label."""


class _OfActivity(Settings):
    level: float = Field(0.4, gt=0, lt=1)
    """A channel is active above this share of the way from its quiet amplitude to its peak."""
    top: int = Field(12, ge=1, le=256)
    """The most synergies, or rules for each class, to give."""


class ChannelSettings(_OfClasses):
    budget: int = Field(ge=1, le=MOST_CHANNELS)
    """The most channels, or features, to keep."""
    choose: Literal["channels", "features"] = "channels"
    method: Literal["genetic", "rough"] = "genetic"
    population: int = Field(96, ge=4, le=65_536)
    generations: int = Field(30, ge=0, le=10_000)
    penalty: float = Field(0.0, ge=0, le=1)
    """The accuracy that a channel or a feature must add to be worth keeping."""
    bins: int = Field(4, ge=2, le=MOST_VALUES)
    seed: _Seed = 0

    @model_validator(mode="after")
    def _has_effect(self) -> Self:
        for name in ("bins",) if self.method == "genetic" else ("population", "generations", "penalty"):
            if getattr(self, name) != ChannelSettings.model_fields[name].default:
                raise ValueError(f"{name} has no effect with the method {self.method}")
        return self


class StateSettings(Settings):
    states: Annotated[int, Field(ge=2, le=MOST_CLASSES)] | None = None
    """By default, the count from 2 to 12 whose states stand apart best."""
    min_duration_s: float = Field(0.5, ge=0, le=3600)
    """A shorter stretch in one state gets no event."""
    seed: _Seed = 0


class SynergySettings(_OfActivity):
    min_channels: int = Field(2, ge=2, le=MOST_CHANNELS)
    min_support: _Share = 0.02
    """The least share of the windows in which a group is active."""
    max_windows: int = Field(2000, ge=2, le=200_000)
    """How many windows, evenly spread, are searched. The work grows with its cube."""
    memory_mb: int = Field(512, ge=1, le=16_384)
    """What the search may take on each GPU."""


class RuleSettings(_OfClasses, _OfActivity):
    min_support: _Share = 0.01
    """The least share of the windows in which a rule's channels are active and its class is the label."""
    min_confidence: _Share = 0.6
    max_channels: int = Field(3, ge=1, le=16)


def checked(kind: type[_Chosen], arguments: Mapping[str, Any]) -> _Chosen:
    """The settings among a function's arguments."""
    with validating():
        return kind.model_validate({name: arguments[name] for name in kind.model_fields})
