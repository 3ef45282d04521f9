"""Controls that go out as they were measured, with no dead band and no ramp."""

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule
from nervelane.pipelines.recipes.recipe import gives_rates
from nervelane.pipelines.stages.motor_units import TOP_RATE_HZ


class Measured(Rule):
    """Motor units' firing rates, or the heart rate."""

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        model = decoder.model
        self._units = [control.name for control in model.controls] if gives_rates(model.recipe) else []
        return bool(self._units) or model.layout.has_beats

    def judge(self, window: Window) -> Reason | None:
        controls = window.decision.controls
        if window.measures:
            controls.update(window.measures)
        for name, share in zip(self._units, window.outputs, strict=False):
            controls[name] = share * TOP_RATE_HZ if share < 1 else TOP_RATE_HZ
        return None
