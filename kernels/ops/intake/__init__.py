"""Samples enter here: `host.py` fills the pinned ring, and a kernel copies from it to the device.

For a large live hop on a GPU, `in_place.py` does without the host's pass.
"""

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

SCALE, OFFSET, LAST_GOOD = range(3)
"""Rows of the table of terms that the host keeps for each channel."""

LARGEST_VALUE = 1e12
"""Beyond any amplifier, and small enough that sums of squares stay finite in float32."""

LEAST_SHARE_VALUES = 1 << 19
"""Fewer values aren't worth a thread."""


def bind(space: Workspace, pinned_ring: Array, pinned_cursor: Array, target: Array) -> Step:
    """Copy the launch's samples to the ring `target`, and the host's cursor to the workspace's."""
    return twin(space.backend, __name__).bind(space, pinned_ring, pinned_cursor, target)
