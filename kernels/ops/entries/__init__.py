"""Chosen entries of each window's covariance, as features."""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, Step, twin


def bind(
    backend: Backend, places: NDArray[np.int64], matrices: Array, features: Array, column: int, *, log: bool
) -> Step:
    """Write `matrices[window].flat[places]` to `features[window, column:]`.

    With `log`, it is the logarithm of that plus `tangent.FLOOR`, which is finite on a flat channel.
    """
    flat, chosen = matrices.reshape(len(matrices), -1), backend.upload(places.astype(np.int32))
    step: Step = twin(backend, __name__).bind(chosen, flat, features, column, log)
    return step
