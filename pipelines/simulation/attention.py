"""What a simulated user attends to, among the stimuli that markers tell of."""

import math

from nervelane.pipelines.common.stimulus_markers import told

WORD = "HAND"
DELETE = "delete"
REST = "rest"

_AWAY_S = 5.0
"""Without a trial for so long, the stimuli are over."""


class Attention:
    """It attends to what a trial asks for. In a speller's other trials it writes `word`, and then looks away.

    It reads what was selected from each `end`, and deletes a wrong symbol.
    """

    def __init__(self, word: str = WORD) -> None:
        self._word = list(word)
        self._written: list[str] = []
        self._asked: str | None = None
        """In a trial, what it asks for, which may be nothing."""
        self._heard_at = -math.inf

    def hear(self, time: float, text: str, cue: str = "") -> bool:
        """Take a marker. Returns whether it is a flash of what the user attends to."""
        if (marker := told(text)) is None:
            return False
        if self._is_over(time):
            self._written = []
        self._heard_at = time
        if marker.word == "trial":
            self._asked = marker.rest
        elif marker.word == "end":
            self._asked = None
            if marker.rest:
                self._written = self._written[:-1] if marker.rest == DELETE else [*self._written, marker.rest]
        elif marker.word == "flash" and self._asked is not None:
            return (cue or self._asked or self._next_symbol()) in marker.symbols
        return False

    def doing(self, time: float) -> str:
        """A light or an imagined movement; rest between trials; and nothing where the user is free."""
        return self._asked if self._asked is not None else "" if self._is_over(time) else REST

    def _is_over(self, time: float) -> bool:
        return self._asked is None and time - self._heard_at > _AWAY_S

    def _next_symbol(self) -> str | None:
        count = len(self._written)
        if self._written != self._word[:count]:
            return DELETE
        return self._word[count] if count < len(self._word) else None
