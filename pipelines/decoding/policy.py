"""Rejection and the majority vote: when a prediction may become a command."""

from collections import deque

from pydantic import Field

from nervelane.kernels import repair
from nervelane.pipelines.limits import MOST_CHANNELS
from nervelane.pipelines.settings import Settings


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


class Vote:
    """The latest hops' predictions. A rejected or missing one counts against every class."""

    def __init__(self, policy: Policy) -> None:
        self._threshold = policy.threshold
        self._needed = policy.vote // 2 + 1
        self.recent: deque[str | None] = deque(maxlen=policy.vote)
        self.clear = self.recent.clear

    def cast(self, prediction: str, confidence: float, wary: bool = False) -> str | None:
        """The class to command after this hop, or None to reject. `wary` halves the doubt that is allowed."""
        recent = self.recent
        if confidence < ((1 + self._threshold) / 2 if wary else self._threshold):
            recent.append(None)
            return None
        recent.append(prediction)
        if recent.count(prediction) >= self._needed:
            return prediction
        return next((other for other in set(recent) if recent.count(other) >= self._needed), None)
