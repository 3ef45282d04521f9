"""A matrix applied across channels: re-referencing, and ICA's matrix, which can change as it runs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

END, LENGTH = range(2)
"""A fade's last `LENGTH` samples come before the sample `END`."""


def bind(space: Workspace, matrix: NDArray[Any], source: Array, target: Array) -> Step:
    """Write `matrix @ sample` to the ring `target` for each sample. `matrix` is (outputs, inputs)."""
    weights, no_fade = space.backend.upload(_weights(matrix)), space.backend.zeros((2,), np.int64)
    return twin(space.backend, __name__).bind(space, weights, weights, no_fade, source, target)


class Fader:
    """A projection whose matrix the host may replace between two launches, with no new graph.

    Each sample's share of the two matrices depends on its number alone, and so not on the chunking.
    """

    def __init__(self, space: Workspace, matrix: NDArray[Any], source: Array, target: Array) -> None:
        self._space = space
        self._new, self._old = (space.state(matrix.T.shape, np.float32) for _ in range(2))
        self._fade, fade = space.backend.shared((2,), np.int64)
        space.states.append(fade)
        self.fade_to(matrix, 0, 0)
        self.step: Step = twin(space.backend, __name__).bind(
            space, self._new, self._old, fade, source, target
        )

    def fade_to(self, matrix: NDArray[Any], start: int, length: int) -> None:
        """Go in a straight line from what holds at sample `start`, the next to be launched, to `matrix`."""
        backend, (end, earlier_length) = self._space.backend, self._fade.tolist()
        if start < end and earlier_length > 0:
            new, old = backend.download(self._new), backend.download(self._old)
            self._old[...] = backend.upload(new + np.float32((end - start) / earlier_length) * (old - new))
        else:
            self._old[...] = self._new
        self._new[...] = backend.upload(_weights(matrix))
        backend.download(self._space.cursor)  # Waits for the copies, which the program's stream wouldn't.
        self._fade[END], self._fade[LENGTH] = start + length, length

    def restart(self) -> None:
        """The samples are numbered from 0 again, so a fade is over."""
        self._fade[END] = 0


def _weights(matrix: NDArray[Any]) -> NDArray[np.float32]:
    return matrix.T.astype(np.float32)
