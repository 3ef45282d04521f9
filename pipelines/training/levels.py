"""How strong each channel is in each class: the measure that drift and alignment share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops import quality
from nervelane.pipelines.models.quality import SWING_STEPS, log_power
from nervelane.pipelines.stages.signal import TrainingSignal
from nervelane.pipelines.training.quality import measures_of


def levels_of(signal: TrainingSignal) -> NDArray[np.float64]:
    """(wanted windows, channels): the log power of the steps between samples, which no offset affects."""
    return log_power(measures_of(signal, SWING_STEPS)[:, quality.LEVEL])


def class_means(rows: NDArray[Any], labels: NDArray[np.int64], classes: int) -> NDArray[np.float64]:
    """(classes, columns), with zeros for a class that has no rows."""
    sums = np.zeros((classes, rows.shape[1]))
    np.add.at(sums, labels, rows)
    return sums / np.maximum(np.bincount(labels, minlength=classes), 1)[:, None]
