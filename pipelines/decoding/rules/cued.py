"""A pipeline's markers: cues that let commands through, or events that each get a decision."""

import bisect
from typing import Any, TypeVar

from nervelane.pipelines.common.stimulus_markers import told
from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule

MOST_MARKERS = 1024

_Marker = TypeVar("_Marker", bound=tuple[Any, ...])


def starting_near(markers: list[_Marker], first: int, hop: int) -> list[_Marker]:
    """Those for which, of windows `hop` apart, the one from sample `first` starts nearest."""
    start, stop = (bisect.bisect_left(markers, (first + hop // 2 + 1 - n,)) for n in (hop, 0))
    return markers[start:stop]


class Cued(Rule):
    """A window must lie wholly in the time of one cue. Any other marker ends a cue.

    While selections are made, a `trial` is a cue too, and lasts until the next marker.
    """

    remembers = ("cues", "duration", "markers")

    def __init__(self) -> None:
        self.cues: list[str] | None = None
        """Which markers are cues. With None, all are."""
        self.duration: int | None = None
        """For how many samples each holds. With None, commands need no cue."""
        self.markers: list[tuple[int, bool, str]] = []
        self._selects = False

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        self._reach, self._is_locked = decoder.window + decoder.delay, decoder.is_locked
        self._selects = policy.selects(decoder.model.recipe)
        return self.duration is not None and not decoder.is_locked

    def reset(self) -> None:
        self.markers.clear()

    def mark(self, sample: int, text: str) -> None:
        """Note a marker. It may come before or after its sample. Of two at one sample, a cue wins."""
        if self.duration is not None or self._is_locked:
            word = self._word(text)
            is_cue = word == "trial" or (word is None and (self.cues is None or text in self.cues))
            # A trial may be spoiled at its very first frame.
            bisect.insort(self.markers, (sample + (word == "spoil"), is_cue, text))
            del self.markers[:-MOST_MARKERS]

    def judge(self, window: Window) -> Reason | None:
        if (index := bisect.bisect_left(self.markers, (window.sample + 1,))) == 0:
            return "no_cue"
        start, is_cue, text = self.markers[index - 1]
        word, age = self._word(text), window.sample + 1 - start
        if is_cue and self._reach <= age and (age <= (self.duration or 0) or word == "trial"):
            window.trial = start
            return None
        return "spoiled" if word == "spoil" else "no_cue"

    def _word(self, text: str) -> str | None:
        marker = told(text) if self._selects and not self._is_locked else None
        return marker.word if marker else None

    def events(self, first: int, hop: int) -> list[dict[str, Any]]:
        """The cues whose epoch is the window from sample `first`."""
        near = starting_near(self.markers, first, hop)
        return [{"marker": text, "sample": at} for at, is_cue, text in near if is_cue]

    def restore(self, snapshot: dict[str, Any]) -> None:
        super().restore(snapshot | {"markers": [*map(tuple, snapshot["markers"])]})
