"""A prediction that the model is unsure of is rejected."""

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule


class Confident(Rule):
    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        self._to_start = policy.threshold
        self._to_go_on = policy.threshold - (0 if decoder.is_locked else policy.hysteresis)
        is_weighed = policy.selects(decoder.model.recipe) and not decoder.is_locked
        return bool(decoder.model.classes) and not (decoder.model.layout.is_brief or is_weighed)

    def judge(self, window: Window) -> Reason | None:
        decision = window.decision
        least = self._to_go_on if decision.prediction == window.standing else self._to_start
        if decision.estimated:  # With an estimated channel, half as much doubt is allowed.
            least = (1 + least) / 2
        return "unsure" if (decision.confidence or 0.0) < least and not window.is_selection else None
