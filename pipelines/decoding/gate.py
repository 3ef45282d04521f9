"""Lets commands through only after a cue."""

import bisect
from collections.abc import Collection

_MOST_MARKERS = 1024


class Gate:
    """A cue opens the gate for `duration` samples. Any other marker closes it."""

    def __init__(self, cues: Collection[str], duration: int) -> None:
        self._cues = frozenset(cues)
        self._duration = duration
        self._markers: list[tuple[int, bool]] = []

    def mark(self, sample: int, text: str) -> None:
        """Note a marker. It may come before or after its sample. Of two at one sample, a cue wins."""
        bisect.insort(self._markers, (sample, text in self._cues))
        del self._markers[:-_MOST_MARKERS]

    def close(self) -> None:
        """Forget all markers."""
        self._markers.clear()

    def is_open(self, first: int, last: int) -> bool:
        """Whether the window from sample `first` to `last` lies wholly in the time of one cue."""
        index = bisect.bisect_right(self._markers, (last, True))
        if index == 0:
            return False
        start, is_cue = self._markers[index - 1]
        return is_cue and start <= first and last < start + self._duration
