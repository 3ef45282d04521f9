"""The wearer's own switch: a gesture for sleep, and one that steps through modes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nervelane.pipelines.common.errors import MismatchError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import CO_CONTRACTION, Policy, Switch
from nervelane.pipelines.decoding.reasons import STATE_OF, Reason
from nervelane.pipelines.decoding.rules.base import Rule
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.stages.signatures import START_LIMIT, powers_of

_HOLD_MS = 300
_RELEASE_MS = 300
_TENSE_SHARE = 0.85


def check_switch(switch: Switch | None, model: Mapping[str, Any], listener: Mapping[str, Any] | None) -> None:
    """Raise `MismatchError` unless the switch fits a model, and a second one that listens for its gestures.

    Each is given as `Model.describe` gives it.
    """
    if switch is None:
        return
    own = {name for name in (switch.sleep, switch.mode) if name}
    gestures = [
        name for each in (model, listener) if each for name in each["classes"] if name != each["rest"]
    ]
    gestures += [CO_CONTRACTION] * bool(model["rest_gate"] and not model["recipe"]["brief"])
    if unknown := sorted(own.difference(gestures)):
        raise MismatchError(
            f"The switch names {listed(unknown)}, but the gestures are {listed(gestures) or 'none'}."
        )
    commands = [name for name in model["classes"] or model["controls"] if name not in (*own, model["rest"])]
    for mode in switch.modes:
        if unknown := [name for name in mode.labels if name not in commands]:
            raise MismatchError(
                f'The mode "{mode.name}" names {listed(unknown)}, but the commands are {listed(commands)}.'
            )
        if not model["classes"] and any(name != label for name, label in mode.labels.items()):
            raise MismatchError(f'The mode "{mode.name}" must list its controls, which can\'t be renamed.')


def check_switch_of(policy: Policy, model: Model) -> None:
    """The same for a model that runs alone."""
    if policy.switch is not None:
        check_switch(policy.switch, model.describe(), None)


class Switched(Rule):
    """A gesture that is held counts once, after 300 ms, and again only after it was let go."""

    remembers = ("is_asleep", "mode", "down", "down_ms", "up_ms")
    is_asleep = False
    mode: str | None = None

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        model, self._switch, self._hop_ms = decoder.model, policy.switch, decoder.hop_ms
        self._own = {self._switch.sleep, self._switch.mode} - {None} if self._switch else set()
        self._modes = [mode.name for mode in self._switch.modes] if self._switch else []
        is_once = decoder.has_events or policy.selects(model.recipe)
        self._hold_ms, self._release_ms = (0, 0) if is_once else (_HOLD_MS, _RELEASE_MS)
        self._tense: list[float] = []
        if CO_CONTRACTION in self._own and CO_CONTRACTION not in model.classes and (gate := model.gate):
            powers, quiet = powers_of(gate["means"]), powers_of(gate["quiet"])
            self._tense = (quiet + _TENSE_SHARE * (powers.max(axis=0) - quiet)).tolist()
            self._distances = slice(gate["means"].shape[1], sum(gate["means"].shape))
        if self.mode not in self._modes:
            self.mode = next(iter(self._modes), None)
        return self._switch is not None or self.is_asleep

    def restart(self) -> None:
        self.down: str | None = None
        self.down_ms = 0.0
        self.up_ms: float | None = 0.0
        """For how long no gesture of the switch has been seen. None once that is long enough for another."""

    def press(self, gesture: str) -> bool:
        """Whether the gesture has changed anything. Sleep ignores the one for the mode."""
        if self._switch is not None and gesture == self._switch.sleep:
            self.is_asleep = not self.is_asleep
        elif self._switch is not None and gesture == self._switch.mode and not self.is_asleep:
            self.mode = self._modes[(self._modes.index(self.mode or "") + 1) % len(self._modes)]
        else:
            return False
        return True

    def judge(self, window: Window) -> Reason | None:
        return self._follow(window, window.candidate)

    def overruled(self, window: Window, reason: Reason) -> Reason | None:
        if STATE_OF[reason] in ("idle", "rejected"):
            return self._follow(window, None)
        self.restart()
        window.decision.mode = self.mode
        return None

    def _follow(self, window: Window, candidate: str | None) -> Reason | None:
        gesture = CO_CONTRACTION if self._is_tense(window) else candidate if candidate in self._own else None
        self.down_ms = self.down_ms + self._hop_ms if gesture == self.down else self._hop_ms
        self.down = gesture
        if self.up_ms is not None:
            self.up_ms = 0.0 if gesture else self.up_ms + self._hop_ms
            self.up_ms = None if self.up_ms > self._release_ms else self.up_ms
        elif gesture and self.down_ms >= self._hold_ms:
            self.press(gesture)
            self.up_ms = 0.0
        window.decision.mode = self.mode
        return "asleep" if self.is_asleep else "switch" if gesture else None

    def _is_tense(self, window: Window) -> bool:
        """Whether every channel is nearly as strong as any gesture makes it, and it is none of them."""
        row = window.likeness
        if not self._tense or any(row[0] + row[1 + n] < least for n, least in enumerate(self._tense)):
            return False
        return bool(np.min(row[self._distances]) > START_LIMIT)


class InMode(Rule):
    """Only the present mode's commands go out, under its labels."""

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        self._labels = {mode.name: mode.labels for mode in policy.switch.modes} if policy.switch else {}
        self._rest, self._safe = decoder.model.rest, decoder.model.safe_controls
        return bool(self._labels)

    def judge(self, window: Window) -> Reason | None:
        decision = window.decision
        labels = self._labels[decision.mode or ""]
        if window.candidate is None:
            own = decision.controls
            decision.controls = {
                name: own[name] if name in labels else safe for name, safe in self._safe.items()
            }
        elif window.candidate != self._rest:
            if (label := labels.get(window.candidate)) is None:
                decision.controls = {**self._safe}
                return "not_in_mode"
            window.label = label
        return None
