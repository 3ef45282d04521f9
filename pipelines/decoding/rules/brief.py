"""Brief gestures: each is found in a few windows in a row, and commanded in the first."""

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule

_SHARE_OF_THRESHOLD = 0.6
_CAUTION = 0.5
_REFRACTORY_S = 1.0


class Found(Rule):
    """Makes the likeliest gesture the candidate, if it is likely enough.

    It needn't beat rest, which holds all other activity too, and so keeps a share of every window.
    """

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        model = decoder.model
        self._least = policy.threshold * _SHARE_OF_THRESHOLD + _CAUTION * (policy.caution - 0.5)
        self._gestures, self._rest = [name for name in model.classes if name != model.rest], model.rest
        return model.layout.is_brief

    def judge(self, window: Window) -> Reason | None:
        probabilities = window.decision.probabilities
        best = max(self._gestures, key=probabilities.__getitem__)
        if probabilities[best] > self._least:
            window.candidate = best
        elif window.candidate != self._rest:
            return "unsure"
        return None


class Once(Rule):
    """Makes a gesture an event, and lets no other follow until it has left the window."""

    remembers = ("quiet_until",)

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        self._refractory, self._rest = round(_REFRACTORY_S * decoder.model.rate_hz), decoder.model.rest
        return decoder.model.layout.is_brief

    def reset(self) -> None:
        self.quiet_until = 0

    def judge(self, window: Window) -> Reason | None:
        if window.candidate == self._rest:
            return None
        if window.sample < self.quiet_until:
            return "repeat"
        self.quiet_until = window.sample + self._refractory
        return None
