"""How hard the wearer makes each gesture."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import hudgins, linear
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.stages.base import ChannelStage
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

_WEAK_QUANTILE, _RELEASE_SHARE = 0.1, 0.3


class Speed(ChannelStage):
    """A class's effort is the channels' amplitudes, weighted by how much its gesture raises each over rest.

    It is 0 well under the gesture's weakest windows in training, so that it cuts no gesture short.
    """

    stage: Literal["effort"] = "effort"
    window_ms: float = Field(100, ge=10, le=5000)
    """How much signal the amplitude is taken from. It is cut to the recipe's window."""
    full_effort: float = Field(1.5, ge=1, le=10)
    """The effort for full speed, as a multiple of the gesture's usual effort in training."""

    def shapes(self, layout: Layout) -> Shapes:
        return {
            "weights": (np.float64, ("classes", len(layout.channels))),
            "bias": (np.float64, ("classes",)),
        }

    def amplitudes(self, signal: TrainingSignal) -> NDArray[np.float64]:
        """(wanted windows, channels)"""
        channels = len(signal.layout.channels)
        return signal.per_window(
            lambda space, source, rows: self._bind_amplitudes(space, signal.layout, source, rows),
            (len(hudgins.NAMES) * channels,),
        )[:, :channels].astype(np.float64)

    def fit(self, signal: TrainingSignal) -> Learned:
        channels, labels, rest = len(signal.layout.channels), signal.window_labels(), signal.rest
        amplitudes = self.amplitudes(signal)
        quiet = np.zeros(channels) if rest is None else np.median(amplitudes[labels == rest], axis=0)
        weights, bias = np.zeros((len(signal.classes), channels)), np.zeros(len(signal.classes))
        for label in np.unique(labels):
            own = amplitudes[labels == label]
            pattern = np.maximum(np.median(own, axis=0) - quiet, 0)
            if not pattern.any():  # No channel rises, so amplitude says nothing of this class.
                bias[label] = 1 / self.full_effort
                continue
            at_rest, (weak, usual) = quiet @ pattern, np.quantile(own @ pattern, [_WEAK_QUANTILE, 0.5])
            # A gesture that is hardly stronger than rest can't be told by its strength to have ended.
            low = min(at_rest + _RELEASE_SHARE * (weak - at_rest), weak / 2)
            span = self.full_effort * (usual - low) or 1
            weights[label], bias[label] = pattern / span, -low / span
        return {"weights": weights, "bias": bias}

    def bind(self, space: Workspace, layout: Layout, learned: Learned, source: Array, efforts: Array) -> Step:
        """A step from the ring `source` to `efforts`, (windows, rows of the weights)."""
        weights = np.pad(learned["weights"], ((0, 0), (0, (len(hudgins.NAMES) - 1) * len(layout.channels))))
        rows = space.rows(weights.shape[1])
        weigh = linear.bind(space.backend, weights, learned["bias"], rows, efforts, softmax=False)
        return in_order([self._bind_amplitudes(space, layout, source, rows), weigh])

    def _bind_amplitudes(self, space: Workspace, layout: Layout, source: Array, rows: Array) -> Step:
        window = min(max(round(self.window_ms * layout.rate_hz / 1000), 4), layout.window)
        return hudgins.bind(space.narrowed(window), source, rows, 0, 0.0, False)
