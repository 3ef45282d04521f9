"""A decision as a controller sees it."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

NO_LINK, LATE = "no_link", "late"


@dataclass(frozen=True, kw_only=True)
class Message:
    """The fields of a message on `/decisions`. In the client's own safe messages, most are None."""

    state: str
    """One of the service's states, `no_link` when nothing current has come from it, or `late` for an event
    that is read too late to be a command."""
    label: str
    """What to act on. Unless the message is active, it is the safe label."""
    controls: dict[str, float | None] = field(default_factory=dict)
    """A control that is missing or None means: stop, and hold the position."""
    reason: str | None = None
    """Why the service's state isn't `active`."""
    mode: str | None = None
    """The mode that the wearer's switch is in, if it has any."""
    fresh: bool = False
    prediction: str | None = None
    confidence: float | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    run: str | None = None
    seq: int | None = None
    sent_at: float | None = None
    valid_for_ms: float | None = None
    sample: int | None = None
    timestamp: float | None = None
    latency_ms: float | None = None
    model: str | None = None
    model_id: str | None = None
    estimated: list[str] = field(default_factory=list)
    """Faulty channels that were estimated from the others for this decision."""
    event: dict[str, Any] | None = None
    """The `marker` that it is about, or the `gesture` or `selection` that it commands; and its `sample`."""
    evidence: dict[str, float] = field(default_factory=dict)
    """How far each choice has come toward its selection, from 0 to 1."""
    firings: dict[str, list[int]] = field(default_factory=dict)
    """The samples at which motor units fired. Each firing is in one message only."""
    events: int = 0
    """How many events the pipeline has sent."""
    lost_events: int = 0
    """How many of them this client has missed since the message before, as while its link was down."""

    @property
    def is_event(self) -> bool:
        """Whether it is an event's decision, and no repeat of one."""
        return self.fresh and self.event is not None

    @property
    def active(self) -> bool:
        """False for every other state, including any that a later service may add."""
        return self.state == "active"


_KNOWN = {each.name for each in dataclasses.fields(Message)}


def parse(fields: dict[str, Any]) -> Message:
    """A message from its JSON. Fields that a later service may add are ignored."""
    return Message(**{name: value for name, value in fields.items() if name in _KNOWN})
