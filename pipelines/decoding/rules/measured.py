"""Controls that go out as they were measured, with no dead band and no ramp."""

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule
from nervelane.pipelines.recipes.recipe import is_unlabelled


class Measured(Rule):
    """Motor units' firing rates, band powers, or the heart rate."""

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        model = decoder.model
        measured = model.controls if is_unlabelled(model.recipe) else ()
        self._ranges = [(each.name, *each.range) for each in measured]
        return bool(self._ranges) or model.layout.has_beats

    def judge(self, window: Window) -> Reason | None:
        controls = window.decision.controls
        if window.measures:
            controls.update(window.measures)
        for (name, low, high), share in zip(self._ranges, window.outputs, strict=False):
            controls[name] = low if share <= 0 else low + share * (high - low) if share < 1 else high
        return None
