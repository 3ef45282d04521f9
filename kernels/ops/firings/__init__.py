"""Motor units' firings in a running signal, and their smoothed rates.

A unit is one filter over the latest samples of all channels, as in `ops.pulses`. It fires where its source is
over 1 and the highest within `reach` samples, so a firing is known `reach` samples after its peak.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace


class Separator:
    """The step, and what it found. The host may replace its filters between two launches.

    It writes each unit's rate to `features[window, column:]`. That is the sum of `taper` at the window's
    firings, or 0 for a lone one. The taper ends `reach` samples before the window does.
    """

    def __init__(
        self,
        space: Workspace,
        filters: NDArray[Any],
        reach: int,
        taper: NDArray[Any],
        source: Array,
        features: Array,
        column: int,
    ) -> None:
        self._space, backend, units = space, space.backend, len(filters)
        self._filters = space.state((units, filters[0].size), np.float32)
        self.sources = space.state((units, space.capacity), np.float32)
        """A ring for each unit."""
        self.ages, ages = backend.shared((space.max_hops, units, -(-space.hop // (reach + 1))), np.int32)
        """By how much the peak of each of a hop's new firings precedes its last sample, and else 0."""
        self.replace(filters)
        tables = (self._filters, backend.upload(taper.astype(np.float32)))
        self.step: Step = twin(backend, __name__).bind(
            space, *tables, reach, source, self.sources, ages, features, column
        )

    def replace(self, filters: NDArray[Any]) -> None:
        """(units, delays, channels), from the next sample that is launched."""
        backend = self._space.backend
        self._filters[...] = backend.upload(filters.astype(np.float32).reshape(self._filters.shape))
        backend.download(self._space.cursor)  # Waits for the copy, which the program's stream wouldn't.
