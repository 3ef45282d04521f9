"""Lost samples, from a packet counter as it comes."""

import statistics

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.bridges.board import SILENT_S

_LEARNING_S = 1.2
"""A Ganglion's counter takes a second to go round."""


class Losses:
    """It first learns how the counter goes: by which step, for how many samples, and with which jumps."""

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._early: list[float] | None = []
        self._last = self._highest = 0.0
        self._step, self._samples_per_step = 0.0, 1
        self._habits: set[tuple[float, float]] = set()

    def before(self, counter: NDArray[np.float64]) -> dict[int, int]:
        """How many samples were lost before each place in this chunk that follows a loss."""
        values, lost = np.concatenate([[self._last], counter]), {}
        self._last, self._highest = values[-1], max(self._highest, values.max())
        if self._early is not None:
            self._early += counter.tolist()
            if len(self._early) >= _LEARNING_S * self._rate_hz:
                self._learn(np.array(self._early))
            return {}
        steps = np.diff(values)
        for place in np.flatnonzero((steps != 0) & (steps != self._step)).tolist() if self._step else ():
            before, after = values[place : place + 2].tolist()
            if (before, after) in self._habits or (before == self._highest and after <= self._step):
                continue
            wrap = 2 ** np.ceil(np.log2(self._highest + 1))
            count = (after - before) % wrap / self._step - 1
            # After a longer loss the link would have counted as silent. This is a board that counts anew.
            if 0 < count * self._samples_per_step <= SILENT_S * self._rate_hz:
                lost[place] = round(count * self._samples_per_step)
        return lost

    def _learn(self, values: NDArray[np.float64]) -> None:
        self._early = None
        moves = np.flatnonzero(np.diff(values))
        if len(moves) > 2:
            steps = values[moves + 1] - values[moves]
            self._step = max(statistics.mode(steps.tolist()), 0.0)
            self._samples_per_step = statistics.mode(np.diff(moves).tolist())
            jumps = moves[steps != self._step]
            self._habits = set(zip(values[jumps].tolist(), values[jumps + 1].tolist(), strict=True))
