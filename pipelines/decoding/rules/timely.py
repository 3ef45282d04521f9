"""A window whose samples came late commands nothing."""

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule


class Timely(Rule):
    remembers = ("late_before",)

    def reset(self) -> None:
        self.late_before = 0
        """The first sample that came in time."""

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        return self.late_before > 0

    def judge(self, window: Window) -> Reason | None:
        return "late" if window.sample < self.late_before else None
