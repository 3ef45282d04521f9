"""A pipeline that is disarmed commands nothing."""

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule


class Armed(Rule):
    remembers = ("is_armed",)
    is_armed = True

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        return not self.is_armed

    def judge(self, window: Window) -> Reason | None:
        return None if self.is_armed else "disarmed"
