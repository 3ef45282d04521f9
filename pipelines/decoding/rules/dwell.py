"""A class must keep winning for a time before it is commanded. Rest never waits."""

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule


class Dwell(Rule):
    remembers = ("winner", "streak")

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        self._dwell_ms, self._hop_ms, self._rest = policy.dwell_ms, decoder.hop_ms, decoder.model.rest
        return policy.dwell_ms > 0 and policy.holds_commands(decoder.model.recipe)

    def clear(self) -> None:
        self.winner: str | None = None
        self.streak = 0
        """For how many hops before the latest it has won."""

    def judge(self, window: Window) -> Reason | None:
        self.streak = self.streak + 1 if window.candidate == self.winner else 0
        self.winner = window.candidate
        is_early = self.winner != self._rest and self.streak * self._hop_ms < self._dwell_ms
        return "dwell" if is_early else None
