"""The covariance between channels in each window."""

from nervelane.kernels.backend import Array, Step, twin
from nervelane.kernels.workspace import Workspace


def bind(space: Workspace, source: Array, covariances: Array) -> Step:
    """Write (windows, channels, channels) float64: about the window's mean, and divided by its length."""
    step: Step = twin(space.backend, __name__).bind(space, source, covariances)
    return step
