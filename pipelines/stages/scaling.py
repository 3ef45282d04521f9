"""The spread of features, for the classifiers that standardise them."""

import numpy as np

from nervelane.kernels.backends import Array
from nervelane.pipelines.common.errors import TrainingError

_PART_VALUES = 1 << 22


def spread_of(features: Array) -> tuple[Array, Array, Array]:
    """Each feature's mean and deviation, and whether it varies, in the memory that `features` are in."""
    mean = features.mean(axis=0, dtype=np.float64)
    # `std` copies what it is given, in float64.
    parts = np.array_split(features, max(min(features.size // _PART_VALUES, len(mean) // 2), 1), axis=1)
    deviations = np.concatenate([part.std(axis=0, dtype=np.float64) for part in parts])
    # A feature that never varied, as on a flat channel, must not get a weight from its rounding noise.
    varies = deviations > 1e-6 * np.abs(mean) + 1e-9
    if not varies.any():
        raise TrainingError("No feature varies in these recordings. Check that the signal isn't flat.")
    return mean, deviations, varies
