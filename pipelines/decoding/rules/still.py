"""Neurofeedback must not reward a blink or a clenched jaw."""

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule
from nervelane.pipelines.recipes.recipe import baseline_of


class Still(Rule):
    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        stage = baseline_of(decoder.model.recipe)
        return bool(stage and stage.artifacts)

    def judge(self, window: Window) -> Reason | None:
        return "artifact" if max(window.likeness) > 0 else None
