"""Rejection and the majority vote: when a prediction may become a command."""

from collections import deque
from typing import Any, Literal, Self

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


class Vote:
    """The latest hops' predictions. A rejected or missing one counts against every class."""

    def __init__(self, policy: Policy) -> None:
        self._threshold, self._hysteresis = policy.threshold, policy.hysteresis
        self._needed = policy.vote // 2 + 1
        self._recent: deque[str | None] = deque(maxlen=policy.vote)
        self.clear()

    def clear(self) -> None:
        """Forget all hops."""
        self._recent.clear()
        self._winner: str | None = None
        self.streak = 0
        """For how many hops before the latest its winner has won."""

    def cast(self, prediction: str, confidence: float, standing: str | None, wary: bool) -> str | None:
        """The class that wins this hop, or None to reject.

        `standing` is the command of the hop before. `wary` halves the doubt that is allowed.
        """
        recent, winner = self._recent, None
        least = self._threshold - self._hysteresis if prediction == standing else self._threshold
        if confidence < ((1 + least) / 2 if wary else least):
            recent.append(None)
        else:
            recent.append(prediction)
            if recent.count(prediction) >= self._needed:
                winner = prediction
            else:
                winner = next((other for other in set(recent) if recent.count(other) >= self._needed), None)
        self._winner, self.streak = winner, self.streak + 1 if winner == self._winner else 0
        return winner

    def snapshot(self) -> list[Any]:
        """As JSON values."""
        return [list(self._recent), self._winner, self.streak]

    def restore(self, snapshot: list[Any]) -> None:
        """Go on from a snapshot."""
        self._recent.extend(snapshot[0])
        self._winner, self.streak = snapshot[1:]
