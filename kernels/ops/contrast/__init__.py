"""Each channel's feature less its mean over the channels."""

from collections.abc import Sequence

import numpy as np

from nervelane.kernels.backends import Array, Backend, Step, twin


def bind(
    backend: Backend, kinds: Sequence[int], channels: int, rows: Array, features: Array, column: int
) -> Step:
    """Write (len(kinds), channels) values to `features[window, column:]`. A row is (all kinds, channels)."""
    chosen = backend.upload(np.array(kinds, np.int32))
    return twin(backend, __name__).bind(chosen, channels, rows, features, column)
