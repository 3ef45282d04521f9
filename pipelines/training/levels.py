"""How strong each channel is in each class: the measure that drift and alignment share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import quality
from nervelane.pipelines.models.quality import default_limits, log_power, span_of
from nervelane.pipelines.stages.signal import TrainingSignal


def levels_of(signal: TrainingSignal) -> NDArray[np.float64]:
    """(wanted windows, channels): the log power of the steps between samples, which no offset affects."""
    layout, channels = signal.layout, len(signal.layout.channels)

    def measure(space: Workspace, source: Array, measures: Array) -> Step:
        flags, limits = space.rows(channels, dtype=np.uint8), default_limits(channels)
        return quality.bind(space, span_of(layout), layout.rate_hz, limits, source, measures, flags)

    return log_power(signal.per_window(measure, (quality.MEASURES, channels))[:, quality.LEVEL])


def class_means(rows: NDArray[Any], labels: NDArray[np.int64], classes: int) -> NDArray[np.float64]:
    """(classes, columns), with zeros for a class that has no rows."""
    sums = np.zeros((classes, rows.shape[1]))
    np.add.at(sums, labels, rows)
    return sums / np.maximum(np.bincount(labels, minlength=classes), 1)[:, None]
