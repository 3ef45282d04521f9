"""The settings of the rules in `rules/`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from nervelane.kernels.ops import repair
from nervelane.pipelines.common.limits import MOST_CHANNELS
from nervelane.pipelines.common.settings import Settings


class Policy(Settings):
    """How cautious a pipeline is."""

    threshold: float = Field(0.6, ge=0, le=1)
    """A prediction with less confidence is rejected."""
    vote: int = Field(3, ge=1, le=101)
    """A command needs more than half of this many latest hops. 1 turns the vote off."""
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

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.hysteresis > self.threshold:
            raise ValueError("hysteresis must not exceed threshold")
        return self
