"""Finds heartbeats in one lead, and describes each against the person's own recent beats.

A beat is a peak of the envelope of the QRS complex's band. It is described as the next one begins,
since the interval after it tells much, or after `LONGEST_S` without one.
"""

import numpy as np

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

NAMES = (
    "interval before / usual",
    "interval after / usual",
    "interval after / before",
    "interval before / previous",
    "previous interval / usual",
    "interval before / long-term",
    "usual irregularity",
    "earliness / irregularity",
    "QRS likeness",
    "QRS size / usual",
    "P likeness",
    "T likeness",
    "QRS unlikeness / usual",
    "P unlikeness / usual",
    "QRS likeness to previous",
    "QRS slowness",
    "QRS slowness / usual",
    "T size / QRS size",
    "T size / usual",
    "envelope / usual",
)
"""Ratios are logarithms, and a likeness is a correlation with the usual beat."""
LONGEST_S = 2.5
POINTS, POINT_S = 66, 1 / 120
"""A beat's shape."""
MEMORY = 21
AGE, RATE = range(2)


def bind(
    space: Workspace, rate_hz: float, wave: Array, band: Array, features: Array, column: int, told: Array
) -> Step:
    """For a hop in which a beat is described, write its `NAMES` to `features[window, column:]`, and else 0.

    `wave` and `band` are rings of one channel. `told` is (windows, 2), float32: by how many samples the beat
    precedes the hop's last, and the heart rate a minute. Each is 0 where there is none.
    A hop is at most 80 ms.
    """
    history = space.state((1 << round((LONGEST_S + 1) * rate_hz).bit_length(),), np.float32)
    state = (history, space.state((3, POINTS), np.float64), space.state((MEMORY,), np.float64))
    step: Step = twin(space.backend, __name__).bind(space, rate_hz, wave, band, state, features, column, told)
    return step
