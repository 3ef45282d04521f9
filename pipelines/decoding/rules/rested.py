"""Nothing resumes in mid-movement: after an interruption, commands wait until the wearer has been at rest."""

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import STATE_OF, Reason
from nervelane.pipelines.decoding.rules.base import Rule
from nervelane.pipelines.recipes.recipe import gives_rates

BRIEF_S = 0.3
"""A loss of signal that is no longer is no interruption.

That covers a lost packet and its resending. It is about the time in which a person notices that the hand has
stopped and begins to do something else.
"""
_REST_MS = 200


class Rested(Rule):
    remembers = ("is_waiting", "rested_ms", "lost_ms")

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        model = decoder.model
        self._rest, self._calm, self._hop_ms = model.rest, model.calm, decoder.hop_ms
        # The quality check goes on seeing a fault for much of its span.
        self._brief_fault_ms = 1000 * (BRIEF_S + decoder.quality.span / 2 / model.rate_hz)
        self._has_rates = gives_rates(model.recipe)
        knows_rest = model.rest is not None or bool(model.gate) or self._has_rates
        return policy.await_rest and not decoder.is_locked and knows_rest

    def reset(self) -> None:
        self.interrupt()

    def interrupt(self) -> None:
        """From now on, no command without rest before it."""
        self.is_waiting, self.rested_ms, self.lost_ms = True, 0.0, 0.0

    def judge(self, window: Window) -> Reason | None:
        self.lost_ms = 0.0
        if not self.is_waiting:
            return None
        is_resting = self._watch(window)
        commands_nothing = is_resting if window.candidate is None else window.candidate == self._rest
        return "awaiting_rest" if self.is_waiting and not commands_nothing else None

    def overruled(self, window: Window, reason: Reason) -> Reason | None:
        if reason in ("late", "faulty_channel"):
            # Only the hops that have the fault count, and not those in which it leaves the filters.
            self.lost_ms += self._hop_ms * (reason == "late" or bool(window.faults) or not window.has_answer)
            if self.lost_ms > (self._brief_fault_ms if window.faults else 1000 * BRIEF_S):
                self.interrupt()
        elif reason == "switch" or STATE_OF[reason] in ("disarmed", "bad_signal", "asleep"):
            self.interrupt()
        else:
            self.lost_ms *= reason == "warming_up"
            if self.is_waiting:
                self._watch(window)
        return "awaiting_rest" if self.is_waiting and reason == "gathering" else None

    def _watch(self, window: Window) -> bool:
        """Whether the wearer is at rest in this window."""
        is_resting = self._calm is not None and window.likeness[0] < self._calm
        is_resting = is_resting or (self._rest is not None and window.decision.prediction == self._rest)
        is_resting = is_resting or (self._has_rates and not any(window.outputs))
        self.rested_ms = self.rested_ms + self._hop_ms if is_resting else 0.0
        self.is_waiting = self.rested_ms < _REST_MS
        return is_resting
