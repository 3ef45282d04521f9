"""Copies chosen columns of each window's row."""

from collections.abc import Sequence

import numpy as np

from nervelane.kernels.backends import Array, Backend, Step, twin


def bind(backend: Backend, chosen: Sequence[int], rows: Array, features: Array, column: int) -> Step:
    """Write `rows[window, chosen]` to `features[window, column:]`."""
    step: Step = twin(backend, __name__).bind(
        backend.upload(np.array(chosen, np.int32)), rows, features, column
    )
    return step
