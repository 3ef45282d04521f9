"""The cues for one wearer, as an LSL stream that a lab's programs and the simulated amplifier can follow."""

import asyncio

from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.player import CUES_SUFFIX, CUES_TYPE, open_outlet

_LOOK_EVERY_S = 0.1


class CueOutlet:
    """Each marker is what to do from its stamp on. An empty one ends the cue before it."""

    def __init__(self, stream: str) -> None:
        """This may block for a moment."""
        self._outlet = open_outlet(stream + CUES_SUFFIX, CUES_TYPE, 1, 0, "string", label=["cue"])
        self._timer: asyncio.TimerHandle | None = None

    def show(self, label: str, time: float, until: float = float("inf")) -> None:
        """Send a cue. It stands until the next one, or ends at `until`."""
        self.cancel()
        self._follow(label, time, until, is_sent=False)

    def cancel(self) -> None:
        """Send nothing more of the cue that stands."""
        if self._timer is not None:
            self._timer.cancel()

    def _follow(self, label: str, time: float, until: float, is_sent: bool) -> None:
        if label and library.now() >= until:
            label, time, is_sent = "", until, False
        # The outlet opens with its first cue, which a consumer that has yet to find it would miss.
        if not is_sent and self._outlet.have_consumers():
            self._outlet.push_sample([label], time)
            is_sent = True
        if label and not (is_sent and until == float("inf")):
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_LOOK_EVERY_S, self._follow, label, time, until, is_sent)
