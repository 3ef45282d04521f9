"""After a start or a gap, the filters must settle before a window may be a command."""

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule

_FIRST_BEATS_S = 6.0
"""A heartbeat is judged against earlier ones."""


class Warm(Rule):
    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        self._least_age = decoder.window + decoder.settle
        if decoder.model.layout.has_beats:
            self._least_age = max(self._least_age, round(_FIRST_BEATS_S * decoder.model.rate_hz))
        return True

    def judge(self, window: Window) -> Reason | None:
        return "warming_up" if window.age < self._least_age else None
