"""A pipeline's markers: cues that let commands through, or events that each get a decision."""

import bisect
from typing import Any

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule

_MOST_MARKERS = 1024


class Cued(Rule):
    """A window must lie wholly in the time of one cue. Any other marker ends a cue."""

    remembers = ("cues", "duration", "markers")

    def __init__(self) -> None:
        self.cues: list[str] | None = None
        """Which markers are cues. With None, all are."""
        self.duration: int | None = None
        """For how many samples each holds. With None, commands need no cue."""
        self.markers: list[tuple[int, bool, str]] = []

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        self._reach, self._is_locked = decoder.window + decoder.delay, decoder.is_locked
        return self.duration is not None and not decoder.is_locked

    def reset(self) -> None:
        self.markers.clear()

    def mark(self, sample: int, text: str) -> None:
        """Note a marker. It may come before or after its sample. Of two at one sample, a cue wins."""
        if self.duration is not None or self._is_locked:
            bisect.insort(self.markers, (sample, self.cues is None or text in self.cues, text))
            del self.markers[:-_MOST_MARKERS]

    def judge(self, window: Window) -> Reason | None:
        if (index := bisect.bisect_left(self.markers, (window.sample + 1,))) == 0:
            return "no_cue"
        start, is_cue, _ = self.markers[index - 1]
        is_inside = start + self._reach <= window.sample + 1 <= start + (self.duration or 0)
        return None if is_cue and is_inside else "no_cue"

    def events(self, first: int, hop: int) -> list[dict[str, Any]]:
        """The cues for which, of windows `hop` apart, the one from sample `first` starts nearest."""
        start, stop = (bisect.bisect_left(self.markers, (first + hop // 2 + 1 - n,)) for n in (hop, 0))
        return [{"marker": text, "sample": at} for at, is_cue, text in self.markers[start:stop] if is_cue]

    def restore(self, snapshot: dict[str, Any]) -> None:
        super().restore(snapshot | {"markers": [*map(tuple, snapshot["markers"])]})
