"""Evidence for a gesture adds up from hop to hop, so a clear one is commanded sooner than a doubtful one."""

import math

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import STATE_OF, Reason
from nervelane.pipelines.decoding.rules.base import Rule

CLEAR_MS, DOUBTFUL_MS = 25.0, 100.0
"""For how long the hops must name a gesture: at a confidence of `CLEAR`, and of `DOUBTFUL` or less."""
CLEAR, DOUBTFUL = 0.95, 0.6
_BRIDGED_MS = 50.0
"""A command that stands outlasts so long a slip, as it does under a vote of three hops of 50 ms."""


def wait_ms(confidence: float, hop_ms: float) -> float:
    """From a gesture's first hop to its command, at a steady confidence."""
    return (math.ceil(_needed_ms(confidence) / hop_ms - 1e-9) - 1) * hop_ms


def _needed_ms(confidence: float) -> float:
    doubt = min(max((CLEAR - confidence) / (CLEAR - DOUBTFUL), 0.0), 1.0)
    return float(CLEAR_MS * (DOUBTFUL_MS / CLEAR_MS) ** doubt)


class Evidence(Rule):
    """It counts in time and not in hops, so it means the same at every length of hop."""

    remembers = ("leader", "evidence", "slipped_ms", "stands")

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        self._hop_ms, self._rest = decoder.hop_ms, decoder.model.rest
        is_on = policy.voting_hops(has_gate=bool(decoder.model.gate)) is None
        return is_on and policy.holds_commands(decoder.model.recipe)

    def clear(self) -> None:
        self.leader: str | None = None
        self.evidence = 0.0
        """For the leader. At 1, it is commanded."""
        self.slipped_ms = 0.0
        """For how long the hops have said something else."""
        self.stands = False
        """Whether the last hop passed with the leader."""

    def judge(self, window: Window) -> Reason | None:
        if window.candidate != self.leader:
            if self._outlasts_slip() and self.stands:
                window.candidate = self.leader
                return None
            if window.candidate == self._rest:
                return None
            self.leader, self.evidence = window.candidate, 0.0
        self.slipped_ms = 0.0
        self.evidence = min(self.evidence + self._hop_ms / _needed_ms(window.decision.confidence or 0.0), 1)
        self.stands = self.evidence > 1 - 1e-9
        return None if self.stands else "vote"

    def overruled(self, window: Window, reason: Reason) -> Reason | None:
        if STATE_OF[reason] == "rejected":
            self.stands = False
            self._outlasts_slip()
        else:
            self.clear()
        return None

    def _outlasts_slip(self) -> bool:
        self.slipped_ms += self._hop_ms
        if self.leader is None or self.slipped_ms > _BRIDGED_MS + 1:
            self.clear()
        return self.leader is not None
