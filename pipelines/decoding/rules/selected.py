"""Selections: evidence adds up until the error rate is reached, and one window then commands the choice."""

import bisect
import math
from typing import Any

from nervelane.pipelines.common.stimulus_markers import Told, told
from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule
from nervelane.pipelines.decoding.rules.cued import MOST_MARKERS, starting_near
from nervelane.pipelines.decoding.speller import PAUSE_S, Speller

_OF_AN_ESTIMATE = 0.5
"""What the evidence is worth while a channel is estimated from the others."""


class Selected(Rule):
    """Page's cumulative sum for each choice, against the strongest of its rivals, among which is rest.

    A choice that was selected must be let go before it can be again. A cue or a trial has one selection.
    """

    remembers = ("sums", "held", "is_done", "trial")

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        model = decoder.model
        if not policy.selects(model.recipe) or decoder.is_locked:
            return False
        self._weigh, self._rest = model.weighing, model.rest
        self._enough = math.log(len(self._weigh.choices) / policy.error_rate)
        return True

    def reset(self) -> None:
        self.held: list[str] = []
        self.is_done = False
        self.trial: int | None = None
        self.clear()

    def clear(self) -> None:
        self.sums: dict[str, float] = {}

    def judge(self, window: Window) -> Reason | None:
        if window.trial != self.trial:
            self.reset()
            self.trial = window.trial
        decision, worth = window.decision, _OF_AN_ESTIMATE if window.decision.estimated else 1.0
        for choice, nats in zip(self._weigh.choices, self._weigh.evidence(window.outputs), strict=True):
            before = self.sums.get(choice, self._enough * (choice in self.held))
            self.sums[choice] = min(max(before + worth * nats, 0.0), self._enough)
        self.held = [choice for choice in self.held if self.sums.get(choice, 0) > 0]
        free = {c: 0.0 if self.is_done or c in self.held else total for c, total in self.sums.items()}
        decision.evidence = {choice: round(total / self._enough, 3) for choice, total in free.items()}
        best = max(free, key=free.__getitem__)
        if free[best] >= self._enough:
            window.candidate, window.is_selection = best, True
            self.held, self.is_done = [*self.held, best], self.trial is not None
            self.sums = {choice: self.sums[choice] for choice in self.held}
            return None
        if window.candidate == self._rest:
            return None
        return "repeat" if self.is_done or window.candidate in self.held else "gathering"


class Spelled(Rule):
    """The same for a model of epochs, whose markers say which symbols flashed. Then no flash acts alone."""

    remembers = ("is_used", "flashes", "is_stale", "model_id")

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        model, self._decoder, self._error_rate = decoder.model, decoder, policy.error_rate
        self.can_spell = policy.selects(model.recipe) and decoder.is_locked and len(model.classes) == 2
        self._pause = round(PAUSE_S * model.rate_hz)
        return self.can_spell and self.is_used

    def reset(self) -> None:
        self.is_used = False
        """Whether a marker has told of a flash."""
        self.flashes: list[tuple[int, str]] = []
        self.speller = Speller()
        self.model_id: str | None = None
        self.clear()

    def clear(self) -> None:
        self.is_stale = True

    def mark(self, sample: int, marker: Told) -> None:
        """Note a marker, which may come before or after its sample."""
        if marker.word == "flash":
            self.is_used = True
            bisect.insort(self.flashes, (sample, f"flash {marker.rest}"))
            del self.flashes[:-MOST_MARKERS]
        else:
            self.speller.mark(sample, marker)

    def due(self, window: Window) -> list[tuple[int, str]]:
        """The flashes whose epoch this window is."""
        return starting_near(self.flashes, window.sample + 1 - self._decoder.window, self._decoder.hop)

    def judge(self, window: Window) -> Reason | None:
        speller, decision = self.speller, window.decision
        if self.model_id != decision.model_id:
            self.model_id = decision.model_id
            speller.start_over()
        if self.is_stale:
            speller.clear(window.sample + 1 - self._decoder.window - self._decoder.hop // 2)
            self.is_stale = False
        if not (due := self.due(window)):
            return "gathering"
        response = self._decoder.model.weighing.response(window.outputs)
        response = response._replace(worth=_OF_AN_ESTIMATE) if decision.estimated else response
        # Flashes that were shown together have one response between them.
        symbols = dict.fromkeys(s for _, text in due for s in (told(text) or Told("flash", "")).symbols)
        selection, reason = speller.flash(
            due[0][0], window.sample, list(symbols), response, self._error_rate, self._pause
        )
        decision.evidence = {selection: 1.0} if selection else speller.progress(self._error_rate)
        if selection is not None:
            window.candidate, window.is_selection = selection, True
        return reason

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {"speller": self.speller.snapshot()}

    def restore(self, snapshot: dict[str, Any]) -> None:
        super().restore(snapshot | {"flashes": [*map(tuple, snapshot["flashes"])]})
        self.speller.restore(snapshot["speller"])
