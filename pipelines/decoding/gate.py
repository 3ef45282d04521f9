"""Lets commands through only after a cue."""

import bisect
from collections.abc import Collection
from typing import Any, Self

_MOST_MARKERS = 1024


class Gate:
    """A cue opens the gate for a time. Any other marker closes it."""

    def __init__(self) -> None:
        self._markers: list[tuple[int, bool]] = []
        self.configure((), 0)

    def configure(self, cues: Collection[str], duration: int) -> None:
        """Say which markers are cues, and for how many samples each holds."""
        self._cues, self._duration = frozenset(cues), duration

    def mark(self, sample: int, text: str) -> None:
        """Note a marker. It may come before or after its sample. Of two at one sample, a cue wins."""
        bisect.insort(self._markers, (sample, text in self._cues))
        del self._markers[:-_MOST_MARKERS]

    def close(self) -> None:
        """Forget all markers."""
        self._markers.clear()

    def snapshot(self) -> dict[str, Any]:
        """The gate as JSON values."""
        return {"cues": sorted(self._cues), "duration": self._duration, "markers": list(self._markers)}

    @classmethod
    def restored(cls, snapshot: dict[str, Any]) -> Self:
        """The gate of a snapshot."""
        gate = cls()
        gate.configure(snapshot["cues"], snapshot["duration"])
        gate._markers = [(sample, is_cue) for sample, is_cue in snapshot["markers"]]
        return gate

    def is_open(self, first: int, last: int) -> bool:
        """Whether the window from sample `first` to `last` lies wholly in the time of one cue."""
        index = bisect.bisect_right(self._markers, (last, True))
        if index == 0:
            return False
        start, is_cue = self._markers[index - 1]
        return is_cue and start <= first and last < start + self._duration
