"""After a start or a gap, the filters must settle before a window may be a command."""

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule


class Warm(Rule):
    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        self._least_age = decoder.window + decoder.settle
        return True

    def judge(self, window: Window) -> Reason | None:
        return "warming_up" if window.age < self._least_age else None
