"""The spread of features, for the classifiers that standardise them."""

import numpy as np

from nervelane.kernels.backends import Array
from nervelane.pipelines.common.errors import TrainingError


def spread_of(features: Array) -> tuple[Array, Array, Array]:
    """Each feature's mean and deviation, and whether it varies, in the memory that `features` are in."""
    mean, deviations = features.mean(axis=0, dtype=np.float64), features.std(axis=0, dtype=np.float64)
    # A feature that never varied, as on a flat channel, must not get a weight from its rounding noise.
    varies = deviations > 1e-6 * np.abs(mean) + 1e-9
    if not varies.any():
        raise TrainingError("No feature varies in these recordings. Check that the signal isn't flat.")
    return mean, deviations, varies
