"""A pipeline's markers: cues that let commands through, or events that each get a decision."""

import bisect
from collections.abc import Collection
from typing import Any, Self

_MOST_MARKERS = 1024


class Gate:
    """A cue opens the gate for a time. Any other marker closes it."""

    def __init__(self) -> None:
        self._markers: list[tuple[int, bool, str]] = []
        self.configure(None, 0)

    def configure(self, cues: Collection[str] | None, duration: int) -> None:
        """Say which markers are cues, or with None that all are, and for how many samples each holds."""
        self._cues, self._duration = None if cues is None else frozenset(cues), duration

    def mark(self, sample: int, text: str) -> None:
        """Note a marker. It may come before or after its sample. Of two at one sample, a cue wins."""
        bisect.insort(self._markers, (sample, self._cues is None or text in self._cues, text))
        del self._markers[:-_MOST_MARKERS]

    def close(self) -> None:
        """Forget all markers."""
        self._markers.clear()

    def snapshot(self) -> dict[str, Any]:
        """The gate as JSON values."""
        cues = None if self._cues is None else sorted(self._cues)
        return {"cues": cues, "duration": self._duration, "markers": list(self._markers)}

    @classmethod
    def restored(cls, snapshot: dict[str, Any]) -> Self:
        """The gate of a snapshot."""
        gate = cls()
        gate.configure(snapshot["cues"], snapshot["duration"])
        gate._markers = [(sample, is_cue, text) for sample, is_cue, text in snapshot["markers"]]
        return gate

    def is_open(self, first: int, last: int) -> bool:
        """Whether the window from sample `first` to `last` lies wholly in the time of one cue."""
        index = bisect.bisect_left(self._markers, (last + 1,))
        if index == 0:
            return False
        start, is_cue, _ = self._markers[index - 1]
        return is_cue and start <= first and last < start + self._duration

    def events(self, first: int, hop: int) -> list[dict[str, Any]]:
        """The cues for which, of windows `hop` apart, the one from sample `first` starts nearest."""
        start, stop = (bisect.bisect_left(self._markers, (first + hop // 2 + 1 - n,)) for n in (hop, 0))
        return [{"marker": text, "sample": at} for at, is_cue, text in self._markers[start:stop] if is_cue]
