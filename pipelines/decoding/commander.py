"""Turns a model's answer into a command, for a window that nothing else stands in the way of."""

from collections.abc import Sequence
from typing import Any

from nervelane.pipelines.common.controls import Values
from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.policy import Policy, Vote
from nervelane.pipelines.decoding.rules import shaping


class Commander:
    """A policy, and what it remembers of the hops before."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self._vote = policy, Vote(policy)
        self.clear()

    def clear(self) -> None:
        """Make the next command rest on hops from now on alone."""
        self._vote.clear()
        self._standing: str | None = None
        self._controls: Values = {}

    def command(
        self, decision: Decision, decoder: Decoder, answers: Sequence[float], efforts: Sequence[float] | None
    ) -> None:
        """Make a rejected decision active, with its label and controls, if the policy allows."""
        model, policy = decoder.model, self.policy
        prediction, confidence = decision.prediction, decision.confidence
        if prediction is None or confidence is None:
            decision.state = "active"
            values = shaping.estimates(policy, model.controls, answers, self._controls, decoder.hop_ms)
            decision.controls = self._controls = values
            return
        standing, self._standing = self._standing, None
        if decoder.is_locked:  # Each event stands alone.
            least = (1 + policy.threshold) / 2 if decision.estimated else policy.threshold
            winner = prediction if confidence >= least else None
        else:
            winner = self._vote.cast(prediction, confidence, standing, decision.estimated != ())
        if winner is None:
            return
        if winner != model.rest:
            if self._vote.streak * decoder.hop_ms < policy.dwell_ms and not decoder.is_locked:
                return
            if efforts is not None:
                # The muscles let go some time before the gesture leaves the window.
                if not (effort := efforts[decoder.numbers[winner]]) > 0:
                    return
                before, sureness = (
                    self._controls if winner == standing else {},
                    decision.probabilities[winner],
                )
                decision.controls = self._controls = shaping.speed(
                    policy, effort, sureness, before, decoder.hop_ms
                )
            decision.label = self._standing = winner
        decision.state = "active"

    def snapshot(self) -> list[Any]:
        """As JSON values, without the policy."""
        return [self._vote.snapshot(), self._standing, self._controls]

    def restore(self, snapshot: list[Any]) -> None:
        """Go on from a snapshot."""
        self._vote.restore(snapshot[0])
        self._standing, self._controls = snapshot[1], dict(snapshot[2])
