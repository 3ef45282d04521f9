"""A matrix applied across channels: re-referencing, and the ICA cleaning matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backend import Array, Step, twin
from nervelane.kernels.workspace import Workspace


def bind(space: Workspace, matrix: NDArray[Any], source: Array, target: Array) -> Step:
    """Write `matrix @ sample` to the ring `target` for each sample. `matrix` is (outputs, inputs)."""
    weights = space.backend.upload(matrix.T.astype(np.float32))
    step: Step = twin(space.backend, __name__).bind(space, weights, source, target)
    return step
