"""The time-domain features of Hudgins, Parker and Scott (1993)."""

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

NAMES = ("MAV", "ZC", "SSC", "WL")
LOG_FLOOR = 1e-6
"""Added before a logarithm, to keep a flat channel finite."""


def bind(space: Workspace, source: Array, features: Array, column: int, threshold: float, log: bool) -> Step:
    """Write (4, channels) values for each window to `features[window, column:]`, in the order of `NAMES`.

    A zero crossing or a change of slope counts only with a step of at least `threshold`.
    With `log`, MAV and WL are natural logarithms.
    """
    return twin(space.backend, __name__).bind(space, source, features, column, threshold, log)
