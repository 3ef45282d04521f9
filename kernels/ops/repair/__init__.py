"""Copies the signal, with estimates from the other channels in place of those that the host names."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

MOST_CHANNELS = 8


class Patch:
    """Its tables are in shared memory, so the host can change them between two launches with no copy."""

    def __init__(self, space: Workspace, period: int, source: Array, target: Array) -> None:
        shapes = ((MOST_CHANNELS + 1,), (MOST_CHANNELS, source.shape[1]), (MOST_CHANNELS, period))
        types = (np.int32, np.float32, np.float32)
        hosts, tables = zip(*map(space.backend.shared, shapes, types), strict=True)
        self._plan, self._weights, self._filling = hosts
        space.states += tables
        self.step: Step = twin(space.backend, __name__).bind(space, *tables, source, target)

    def estimate(
        self, columns: Sequence[int], weights: NDArray[np.float64], filling: NDArray[np.float64]
    ) -> None:
        """From now on, sample n of `columns[j]` is `weights[j] @ sample + filling[j, n % period]`."""
        count = len(columns)
        self._plan[: count + 1] = (count, *columns)
        self._weights[:count], self._filling[:count] = weights, filling

    def clear(self) -> None:
        """Estimate no channel."""
        self._plan[0] = 0
