"""The command is the class that more than half of the latest hops predicted."""

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import STATE_OF, Reason
from nervelane.pipelines.decoding.rules.base import Rule


class Vote(Rule):
    """A hop that an earlier rule rejected counts against every class. Each event stands alone."""

    remembers = ("recent",)

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        self._hops = policy.voting_hops(has_gate=bool(decoder.model.gate)) or 1
        self._needed = self._hops // 2 + 1
        return self._hops > 1 and policy.holds_commands(decoder.model.recipe)

    def clear(self) -> None:
        self.recent: list[str | None] = []

    def judge(self, window: Window) -> Reason | None:
        recent, needed = self.recent, self._needed
        recent.append(window.candidate)
        if len(recent) > self._hops:
            del recent[0]
        if recent.count(window.candidate) >= needed:
            return None
        window.candidate = next((other for other in set(recent) if recent.count(other) >= needed), None)
        return "vote" if window.candidate is None else None

    def overruled(self, window: Window, reason: Reason) -> Reason | None:
        self.recent = [*self.recent, None][-self._hops :] if STATE_OF[reason] == "rejected" else []
        return None
