"""What the engine needs to know about a pipeline."""

from typing import Annotated, Literal, Self, TypeAlias, get_args

from pydantic import AfterValidator, Field, model_validator

from nervelane.pipelines.channels.units import check_unit
from nervelane.pipelines.common.limits import MOST_CHANNELS, MOST_RATE_HZ
from nervelane.pipelines.common.settings import Settings, Text
from nervelane.pipelines.decoding.decision import DEFAULT_SAFE_LABEL
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.lsl.discovery import MarkerSource, Selector

_Channels = Annotated[tuple[Text, ...], Field(min_length=1, max_length=MOST_CHANNELS, fail_fast=True)]


class Source(Selector):
    """The signal's LSL stream, and corrections to what it says about itself."""

    labels: _Channels | None = None
    """A name for each of the stream's channels, in place of its own."""
    channels: _Channels | None = None
    """The channels that hold the signal. If their names aren't the model's, they are taken in this order."""
    unit: Annotated[Text, AfterValidator(check_unit)] | None = None
    """V, mV, uV, nV or counts, in place of the stream's own."""
    rate_hz: float | None = Field(None, ge=1, le=MOST_RATE_HZ)
    """For a stream that declares no rate, or a wrong one."""

    @property
    def given_rate_hz(self) -> float | None:
        return self.rate_hz


class Markers(Settings):
    """Cues that gate the output. Between them the state is `idle`."""

    source: MarkerSource | None = None
    """An LSL stream of markers."""
    channel: Text | None = None
    """Or a trigger channel of the signal's stream. Each change to a value other than 0 is a marker."""
    cues: Annotated[tuple[Text, ...], Field(min_length=1, max_length=1024)] | None = None
    """The markers that open the gate, or get a decision. By default a classifier's classes, and else all."""
    duration_ms: float = Field(4000, gt=0, le=600_000)
    """How long a cue holds at most."""

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if (self.source is None) == (self.channel is None):
            raise ValueError("give either source or channel")
        return self


FADE_MS = 500.0
View: TypeAlias = Literal["signal", "spectrum", "cleaned"]
"""What people can look at, each on a websocket of that name."""
VIEWS: tuple[View, ...] = get_args(View)


class RefitSettings(Settings):
    """Fits the model's ICA, or its motor units, again, to the recent signal."""

    every_s: float | None = Field(60, ge=1, le=86_400)
    """From the end of one refit to the start of the next. With null, there is one only when asked for."""
    window_s: float = Field(60, ge=5, le=600)
    """How much recent signal is kept. At least half of it must be good."""


USE_S = 600.0
"""How much of the latest use is kept to learn from."""
FEEDBACK_S = 15.0
"""And for feedback, armed or not, so that it is never about a movement from before a pause."""


class LearningSettings(Settings):
    """Keeps the model current from its use. This stores signal, in the models that it makes."""

    every_s: float | None = Field(USE_S, ge=1, le=86_400)
    """Between two updates. With null, there is one only after feedback, or when asked for."""


Content: TypeAlias = Literal["cleaned", "features"]
"""What a pipeline can send on as an LSL stream, beside its decisions."""


class LiveSettings(Settings):
    """A source and a policy."""

    source: Source
    markers: Markers | None = None
    policy: Policy = Field(default_factory=Policy)
    safe_label: Text = DEFAULT_SAFE_LABEL
    """The label that means stop."""
    deadline_ms: float = Field(100, ge=10, le=5000)
    """How long after a chunk was due the state becomes `no_signal`."""
    refit: RefitSettings | None = None
    learning: LearningSettings | None = None
