"""The covariance between channels in each window."""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace


def bind(
    space: Workspace, source: Array, covariances: Array, templates: NDArray[np.float32] | None = None
) -> Step:
    """Write (windows, channels, channels) float64: about the window's mean, and divided by its length.

    The columns of `templates`, (window, count), come before the ring's in every window.
    """
    fixed = space.backend.upload(np.zeros((space.window, 0), np.float32) if templates is None else templates)
    return twin(space.backend, __name__).bind(space, source, fixed, covariances)
