"""The rest gate's rule: a movement must look like the gesture that it is taken for."""

import math

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule
from nervelane.pipelines.stages.signatures import START_LIMIT, START_MARGIN, TWICE

_BUSY_LIMIT, _KEEP_LIMIT, _REST_LIMIT, _CLASS_LIMIT = 1.0, 5.5, 1.5, 1.0
_BUSY_S, _BUSY_MARGIN = 4.5, 3.5
_USUAL_BUSY, _VERY_BUSY = 0.15, 0.3
_BUSY_WAIT_MS, _DOUBT_WAIT_MS = 49, 24
"""Just under two hops of 25 ms and one, which some rates round down."""
_CLEAR_SHARE, _CLEAR_MARGIN = 0.8, 3.0
_USUAL_HOP_MS, _BY_HOPS = 50, 0.3
_WEAKNESS = 0.6
_SURE, _UNSURE, _UNSURE_SHARE = 0.9, 0.6, 0.45
_LIMIT_BY_CAUTION, _MARGIN_BY_CAUTION = 1.6, 5.0
_BRIEF_WIDENING, _BRIEF_MARGIN = 2.2, -0.7
_MOVING = ""
"""A regression's one command."""


class Known(Rule):
    """It is strict about starting a command, and lenient about keeping one.

    Gestures rise out of rest, while typing or walking keeps the muscles busy and now and then hits a gesture
    by chance. So the more of the last seconds were movement but no command, the closer a start must match,
    and then for 50 ms on end. A window must also match more closely if the classifier is unsure of it,
    or if it is very weak. Where the policy weighs evidence, a start that only just matches must last 25 ms.
    """

    remembers = ("busy", "held", "matched", "matched_ms")

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        model = decoder.model
        if not (policy.rest_gate and (gate := model.gate)):
            return False
        self._classes, self._first = gate["means"].shape
        self._calm, self._rest, self._rest_number = float(gate["calm"][0]), model.rest, model.rest_number
        self._numbers: dict[str, tuple[int, ...]] = {_MOVING: tuple(range(1, self._classes))}
        self._numbers |= {name: (number,) for number, name in enumerate(model.classes)}
        self._half_levels = (gate["means"][:, 0] - TWICE).tolist()
        self._is_regression, self._is_brief = not model.classes, model.layout.is_brief
        # The classifiers of brief gestures have learned the background too, and refuse most of it themselves.
        is_aided = self._is_brief and gate["background_s"][0] > 0
        more = policy.caution - 0.5
        self._scale = math.exp(-_LIMIT_BY_CAUTION * more) * (_BRIEF_WIDENING if is_aided else 1)
        self._margin = (_BRIEF_MARGIN if is_aided else START_MARGIN) + _MARGIN_BY_CAUTION * more
        self._hop_ms, self._weighs = decoder.hop_ms, policy.vote == "evidence"
        # Shorter hops give activity more chances to hit a gesture.
        self._busy_limit = _BUSY_LIMIT * min(self._hop_ms / _USUAL_HOP_MS, 1) ** _BY_HOPS
        self._fading = min(decoder.hop_ms / 1000 / _BUSY_S, 1)
        self._tolerates_faults = policy.max_bad_channels > 0
        return True

    def reset(self) -> None:
        self.busy = 0.0
        """The share of the last seconds with movement that was no command, and close to no class."""
        self.held: str | None = None
        """What the last window that was judged commanded. A lost packet leaves it."""
        self.matched: str | None = None
        """What that window would have commanded, if one were enough."""
        self.matched_ms = 0.0

    def judge(self, window: Window) -> Reason | None:
        command = window.candidate
        if self._is_regression and window.likeness[0] >= self._calm:
            command = _MOVING
        if command is None or command == self._rest:
            self._commands_nothing(window)
            return None
        if not self._is_blind(window) and (reason := self._objection(window, command)):
            self._commands_nothing(window)
            return reason
        if command != self.held and (wait_ms := self._wait_ms(window, command)):
            self.matched_ms = self.matched_ms + self._hop_ms if command == self.matched else 0.0
            self.held, self.matched = None, command
            if self.matched_ms < wait_ms:
                return "unknown_movement"
        self.held, self.busy = command, self.busy * (1 - self._fading)
        return None

    def overruled(self, window: Window, reason: Reason) -> Reason | None:
        if reason in ("unsure", "vote"):
            self._commands_nothing(window)
        return None

    def _wait_ms(self, window: Window, command: str) -> float:
        """For how long a start must go on matching."""
        if self._is_brief:
            return 0
        if self.busy > _VERY_BUSY:
            return _BUSY_WAIT_MS
        if not self._weighs or self._is_blind(window):
            return 0
        return _DOUBT_WAIT_MS if self._objection(window, command, _CLEAR_SHARE, _CLEAR_MARGIN) else 0

    def _commands_nothing(self, window: Window) -> None:
        row, first, rest = window.likeness, self._first, self._rest_number
        is_moving = (
            row[0] >= self._calm
            and (rest is None or row[first + rest] > _REST_LIMIT)
            and min(row[first : first + self._classes]) > _CLASS_LIMIT
        )
        self.held, self.matched, self.busy = None, None, self.busy + self._fading * (is_moving - self.busy)

    def _is_blind(self, window: Window) -> bool:
        """A faulty channel that the policy lets pass, or estimates, would make every gesture look strange."""
        if window.decision.estimated:
            return True
        return self._tolerates_faults and any(fault.matters for fault in window.faults)

    def _objection(self, window: Window, command: str, share: float = 1, more: float = 0) -> Reason | None:
        """With that `share` of the limit, and so much `more` margin."""
        row, first, confidence = window.likeness, self._first, window.decision.confidence
        if command == self.held:
            limit, margin = _KEEP_LIMIT, -math.inf
        else:
            busy = max(self.busy - _USUAL_BUSY, 0) / (1 - _USUAL_BUSY)
            limit, margin = (
                START_LIMIT * (self._busy_limit / START_LIMIT) ** busy,
                self._margin + _BUSY_MARGIN * busy,
            )
        if confidence is not None and confidence < _SURE and not self._is_brief:
            limit *= _UNSURE_SHARE ** min((_SURE - confidence) / (_SURE - _UNSURE), 1)
        reason: Reason = "unknown_movement"
        for number in self._numbers[command]:
            lacking = self._half_levels[number] - row[0]
            weakness = math.exp(-_WEAKNESS * lacking) if lacking > 0 else 1
            if row[first + number] < share * limit * self._scale * weakness:
                if row[first + self._classes + number] > margin + more:
                    return None
                reason = "everyday_activity"
        return reason
