"""How each channel's amplitude goes up and down within a window."""

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

MOST_PARTS = 32
LOG_FLOOR = 1e-6
"""Added before a logarithm, to keep a flat channel finite."""


def bind(space: Workspace, parts: int, source: Array, features: Array, column: int) -> Step:
    """Write (parts, channels + 2) values to `features[window, column:]`, the oldest part first.

    The parts are `window // parts` samples each, and end with the window. A part has each channel's log MAV
    less their mean, then that mean, and then that mean less its own mean over the parts.
    """
    step: Step = twin(space.backend, __name__).bind(space, parts, source, features, column)
    return step
