"""A decision, and the message that carries it."""

from dataclasses import dataclass, field
from typing import Any

from nervelane.pipelines.decoding.reasons import Reason, State

DEFAULT_SAFE_LABEL = "rest"
VALID_FOR_MS = 250


@dataclass(slots=True)
class Decision:
    """What one hop decided."""

    state: State
    label: str
    """What a controller acts on. Unless the state is `active`, it is the safe label."""
    sample: int | None = None
    """The index of the window's last sample."""
    prediction: str | None = None
    """The model's raw answer."""
    confidence: float | None = None
    """The probability of `prediction`."""
    probabilities: dict[str, float] = field(default_factory=dict)
    model_id: str | None = None
    estimated: tuple[str, ...] = ()
    """The model's channels that are faulty, and were estimated from the others."""
    controls: dict[str, float | None] = field(default_factory=dict)
    """Unless the state is `active`, a velocity is 0, and a position is None, which means hold."""
    event: dict[str, Any] | None = None
    """For a model of epochs, the `marker` that this decision is about, and its `sample`. For one of brief
    gestures, the `gesture` that it commands, and the `sample` at which it was found. For a selection, the
    `selection`, and the `sample` at which it was made."""
    reason: Reason | None = None
    """Why the state isn't `active`."""
    mode: str | None = None
    """The mode that the wearer's switch is in, if it has any."""
    firings: dict[str, list[int]] | None = None
    """For a model with motor units, the samples of each firing that this hop has made known."""
    evidence: dict[str, float] | None = None
    """While selections are made, how far each choice has come, from 0 to 1."""


def message(
    decision: Decision,
    *,
    run: str,
    seq: int,
    sent_at: float,
    fresh: bool,
    timestamp: float | None,
    latency_ms: float | None,
    model: str | None,
) -> dict[str, Any]:
    """The form that the websocket, the other outputs and `predict` share. See docs/decisions.md."""
    fields: dict[str, Any] = {
        "run": run,
        "seq": seq,
        "sent_at": sent_at,
        "valid_for_ms": VALID_FOR_MS,
        "fresh": fresh,
        "sample": decision.sample,
        "timestamp": timestamp,
        "latency_ms": latency_ms,
        "model": model,
        "model_id": decision.model_id,
        "state": decision.state,
        "reason": decision.reason,
        "label": decision.label,
        "prediction": decision.prediction,
        "confidence": decision.confidence,
        "probabilities": decision.probabilities,
        "controls": decision.controls,
    }
    if decision.mode is not None:
        fields["mode"] = decision.mode
    if decision.firings is not None:
        fields["firings"] = decision.firings if fresh else {}
    if decision.evidence is not None:
        fields["evidence"] = decision.evidence
    if decision.event is not None:
        fields["event"] = decision.event
    return fields | {"estimated": decision.estimated} if decision.estimated else fields
