"""A cascade of biquads with state, the same for every channel."""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

MOST_SECTIONS = 24


def bind(space: Workspace, sos: NDArray[np.float64], source: Array, target: Array) -> Step:
    """Filter the ring `source` into the ring `target`.

    `sos` is (sections, 6) in SciPy's layout, with a0 = 1. Coefficients and state are float64: in float32,
    a slow high-pass on a large offset adds an error as large as an EEG signal.
    """
    state = space.state((len(sos), 2, source.shape[1]), np.float64)
    return twin(space.backend, __name__).bind(space, space.backend.upload(sos), state, source, target)
